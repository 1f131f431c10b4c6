package io.lockstep.postgres.state;

/**
 * What the schema {@code lockstep} holds does not allow the caller to go on. The message has the
 * cause and the remedy.
 */
public class StreamStateException extends RuntimeException {
  StreamStateException(String message) {
    super(message);
  }
}
