package io.lockstep.sink.target;

/**
 * The sink cannot go on until Kafka, an operator or another connector has done something. It shows
 * that in {@code lockstep.status}, and keeps trying.
 */
public final class WaitingException extends RuntimeException {
  private final String awaited;

  /** {@code awaited} completes the sentence "The sink is waiting for". */
  public WaitingException(String awaited) {
    super("The sink is waiting for " + awaited);
    this.awaited = awaited;
  }

  public String awaited() {
    return awaited;
  }
}
