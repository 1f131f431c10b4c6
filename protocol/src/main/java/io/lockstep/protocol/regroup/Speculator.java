package io.lockstep.protocol.regroup;

import io.lockstep.protocol.Hint;
import io.lockstep.protocol.Unit;

/**
 * One open transaction of the target that takes a source transaction's hints. Its methods only
 * queue work.
 */
public interface Speculator {
  /** Applies rows or a rollback, once the target has come to where the unit begins. */
  void offer(Unit unit, Hint hint, int bytes);

  /** Whether nothing has failed so far. */
  boolean isAlive();

  /** Whether it has done all that was offered. */
  boolean isIdle();

  /** It is to commit when that unit's turn comes. A failure from here on is the stream's. */
  void adopt(Unit unit);

  /** Rolls everything back. */
  void giveUp();
}
