package io.lockstep.scheduler.regroup;

/** The stream cannot go on from here. The message has the cause and the remedy. */
public final class BrokenStreamException extends RuntimeException {
  static final String LOAD_AGAIN =
      "To load the target again, stop the source connector, reset its offsets and resume it. Once it has offsets again,"
          + " restart this task with load.existing.rows=replace.";

  public BrokenStreamException(String message) {
    super(message);
  }
}
