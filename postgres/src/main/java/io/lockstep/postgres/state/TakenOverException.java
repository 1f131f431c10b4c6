package io.lockstep.postgres.state;

/** A task that started later has acquired the stream. */
public final class TakenOverException extends StreamStateException {
  private final String owner;

  TakenOverException(String stream, String owner) {
    super(
        "A task of connector '"
            + owner
            + "' has taken over stream '"
            + stream
            + "' on this target, so this task has stopped. Only one sink can"
            + " apply a stream to a database. Delete one of the two; if this is the one to keep, restart its task.");
    this.owner = owner;
  }

  /** The name of that task's connector. */
  public String owner() {
    return owner;
  }
}
