package io.lockstep.scheduler.multimaster;

/**
 * What a node knows of one key's last write.
 *
 * @param time microseconds since 1970, and later than any version that the writer had seen; or 0 if
 *     the key has none, or was loaded from {@code node}
 * @param remainder what its additive columns add up to while it has no row, in {@link
 *     AdditiveColumns}' form
 */
public record RowVersion(long time, String node, boolean deleted, String remainder) {
  public static final RowVersion NONE = new RowVersion(0, "", false, "");

  /** Compares by time, then node. A tie is not later: a key change's halves share a version. */
  boolean isLaterThan(long otherTime, String otherNode) {
    return time != otherTime ? time > otherTime : node.compareTo(otherNode) > 0;
  }
}
