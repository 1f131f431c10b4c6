package io.lockstep.protocol;

/**
 * No change that comes after this message's unit has a version from before this time, in
 * microseconds since 1970.
 */
public record VersionFloor(long micros) implements ControlMessage {
  /**
   * The logical message that begins a transaction in which a sink applies another node's changes.
   */
  public static final String APPLIED = "lockstep.applied";
}
