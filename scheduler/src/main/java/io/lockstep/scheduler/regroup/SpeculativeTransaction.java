package io.lockstep.scheduler.regroup;

import io.lockstep.protocol.CommitUnit;
import io.lockstep.protocol.SpeculativeMessage;

/**
 * One open transaction of the target that takes a source transaction's hints. Its methods only
 * queue work.
 */
public interface SpeculativeTransaction {
  /** Applies rows or a rollback, once the target has come to where the unit begins. */
  void offer(CommitUnit unit, SpeculativeMessage message, int bytes);

  /** Whether nothing has failed so far. */
  boolean isAlive();

  /** Whether it has done all that was offered. */
  boolean isIdle();

  /** It is to commit when that unit's turn comes. A failure from here on is the stream's. */
  void adopt(CommitUnit unit);

  /** Rolls everything back. */
  void giveUp();
}
