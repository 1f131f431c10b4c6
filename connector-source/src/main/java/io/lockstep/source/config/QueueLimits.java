package io.lockstep.source.config;

/**
 * How much may wait for Kafka.
 *
 * @param batchRecords the most records of one poll
 * @param records the most that wait for a poll
 * @param bytes the most memory of those that Kafka has not acknowledged
 * @param pollMillis the longest that a poll waits
 */
public record QueueLimits(int batchRecords, int records, long bytes, long pollMillis) {
  public static final QueueLimits DEFAULT =
      new QueueLimits(2048, Integer.MAX_VALUE, 48L << 20, 100);
}
