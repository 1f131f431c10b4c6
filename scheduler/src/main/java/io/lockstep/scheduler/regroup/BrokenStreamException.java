package io.lockstep.scheduler.regroup;

/** The stream cannot go on from here. The message has the cause and the remedy. */
public final class BrokenStreamException extends RuntimeException {
  static final String LOAD_AGAIN =
      "To load the target again, run lockstep deploy --sink NAME --load, which leaves the stream's other targets alone.";

  public BrokenStreamException(String message) {
    super(message);
  }
}
