package io.lockstep.scheduler.synchronous;

import java.util.List;

/**
 * How far a node has applied the log.
 *
 * @param round the last round that it has finished
 * @param nextOffset the first record that it has not read
 * @param checksum that of the record before, which shows that a topic is still the same log
 * @param openOffsets the earlier records of proposals that are still open, in order
 */
public record LogPosition(long round, long nextOffset, long checksum, List<Long> openOffsets) {
  public static final LogPosition START = new LogPosition(0, 0, 0, List.of());
}
