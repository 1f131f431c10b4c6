package io.lockstep.scheduler.batch;

import io.lockstep.protocol.ApplyProgress;
import io.lockstep.protocol.CommitUnit;
import io.lockstep.protocol.StreamPosition;
import org.jspecify.annotations.Nullable;

/**
 * How far the scheduler must apply in source order, after earlier failures.
 *
 * @param inOrderUntil everything before this is applied in source order
 * @param inOrderUntilNanos and so is everything until this time
 * @param suspect a position that no batch may span: the unit that ends there failed, and gets a
 *     target transaction of its own so that those before it commit
 */
public record SerialFallback(
    ApplyProgress inOrderUntil, long inOrderUntilNanos, @Nullable StreamPosition suspect) {
  public static final SerialFallback NONE =
      new SerialFallback(ApplyProgress.NONE, Long.MIN_VALUE, null);

  boolean wantsOrder(ApplyProgress from, long nowNanos) {
    return !from.hasReached(inOrderUntil) || nowNanos < inOrderUntilNanos;
  }

  boolean suspects(CommitUnit unit) {
    return unit.to().equals(suspect);
  }
}
