package io.lockstep.scheduler.speculation;

import io.lockstep.protocol.CommitUnit;
import io.lockstep.protocol.speculation.SpeculativeMessage;
import io.lockstep.scheduler.batch.OpenTransaction;

/**
 * One open transaction of the target that takes a source transaction's speculative messages. Its
 * methods only queue work.
 */
public interface SpeculativeTransaction {
  /** Applies rows or a rollback, once the target has come to where the unit begins. */
  void offer(CommitUnit unit, SpeculativeMessage message, int bytes);

  /** Whether nothing has failed so far. */
  boolean isAlive();

  /** Whether it has done all that was offered. */
  boolean isIdle();

  /**
   * Accepts the applied rows as the committed unit's, which has this row count. A failure from here
   * on fails the pipeline.
   */
  OpenTransaction adopt(int rows);

  /** Rolls everything back. */
  void giveUp();
}
