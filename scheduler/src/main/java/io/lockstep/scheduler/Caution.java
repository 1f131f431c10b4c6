package io.lockstep.scheduler;

import io.lockstep.protocol.Cursor;
import io.lockstep.protocol.Position;
import io.lockstep.protocol.Unit;
import org.jspecify.annotations.Nullable;

/**
 * What earlier failures ask of a scheduler.
 *
 * @param inOrderUntil everything before this is applied in source order
 * @param inOrderUntilNanos and so is everything until this time
 * @param suspect a position that no batch may span: the unit that ends there failed, and gets a
 *     target transaction of its own so that those before it commit
 */
public record Caution(Cursor inOrderUntil, long inOrderUntilNanos, @Nullable Position suspect) {
  public static final Caution NONE = new Caution(Cursor.NONE, Long.MIN_VALUE, null);

  boolean wantsOrder(Cursor from, long nowNanos) {
    return !from.hasReached(inOrderUntil) || nowNanos < inOrderUntilNanos;
  }

  boolean suspects(Unit unit) {
    return unit.to().equals(suspect);
  }
}
