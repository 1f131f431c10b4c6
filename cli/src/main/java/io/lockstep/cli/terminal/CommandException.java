package io.lockstep.cli.terminal;

/**
 * The command cannot do what was asked. The message has the cause and the remedy, and is all that
 * the user sees.
 */
public final class CommandException extends RuntimeException {
  public CommandException(String message) {
    super(message);
  }

  public CommandException(String message, Throwable cause) {
    super(message, cause);
  }
}
