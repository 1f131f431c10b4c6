package io.lockstep.scheduler.merge;

/**
 * What a node knows of one key's last write.
 *
 * @param time microseconds since 1970, and later than any version that the writer had seen; or 0 if
 *     the key has none, or was loaded from {@code node}
 * @param carried what its additive columns add up to while it has no row, in {@link Amounts}' form
 */
public record Version(long time, String node, boolean deleted, String carried) {
  public static final Version NONE = new Version(0, "", false, "");

  /** The two halves of a key change have one version, so an equal one is not later. */
  boolean isLaterThan(long otherTime, String otherNode) {
    return time != otherTime ? time > otherTime : node.compareTo(otherNode) > 0;
  }
}
