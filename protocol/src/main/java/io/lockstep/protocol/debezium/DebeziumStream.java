package io.lockstep.protocol.debezium;

import io.lockstep.protocol.ApplyProgress;

/**
 * The generation and the source epochs that the sink stores for an unmodified Debezium, whose
 * records have none.
 */
public final class DebeziumStream {
  public static final long GENERATION = 1;
  public static final long EPOCH = 1;

  /** The epoch of the last unit, after which Lockstep's own source writes the stream. */
  public static final long HANDED_OVER = 2;

  private DebeziumStream() {}

  /** Whether a target at this progress expects more of Debezium's records. */
  public static boolean isOpenAt(ApplyProgress progress) {
    return progress.generation() == GENERATION && progress.epoch() == EPOCH;
  }
}
