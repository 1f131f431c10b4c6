package io.lockstep.postgres.state;

/**
 * The state in the schema {@code lockstep} stops the caller, as after a fence or a takeover. The
 * message has the cause and the remedy.
 */
public class StreamStateException extends RuntimeException {
  public StreamStateException(String message) {
    super(message);
  }
}
