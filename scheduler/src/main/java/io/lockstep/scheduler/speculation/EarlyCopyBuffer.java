package io.lockstep.scheduler.speculation;

import io.lockstep.scheduler.regroup.Chunk;
import io.lockstep.scheduler.regroup.Payload;
import io.lockstep.scheduler.regroup.Regrouper;
import java.util.ArrayDeque;
import java.util.List;
import org.jspecify.annotations.Nullable;

/**
 * Holds the early copies of transactions, and releases one in place of its ordinary copy if its
 * turn comes first. One that does not fit the budget is dropped. One thread owns it.
 */
public final class EarlyCopyBuffer {
  private record Held(Payload.Rows rows, long bytes, long millis) {}

  private final Regrouper regrouper;
  private final long budget;
  private final ArrayDeque<Held> waiting = new ArrayDeque<>();
  private long bytes;

  public EarlyCopyBuffer(Regrouper regrouper, long budget) {
    this.regrouper = regrouper;
    this.budget = budget;
  }

  public void offer(Payload.Rows rows, long size, long millis) {
    dropPassed();
    if (bytes + size <= budget) {
      waiting.add(new Held(rows, size, millis));
      bytes += size;
    }
  }

  /** The next unit's early copy, or null. Do not call it while a unit is partly released. */
  @Nullable Chunk poll() {
    dropPassed();
    Held first = waiting.peek();
    if (first == null || !regrouper.isNext(first.rows().unit())) {
      return null;
    }
    Chunk chunk =
        new Chunk(
            first.rows().unit(),
            regrouper.progress(),
            List.of(first.rows()),
            first.bytes(),
            first.millis(),
            true,
            true);
    regrouper.pass(chunk.unit());
    dropPassed();
    return chunk;
  }

  private void dropPassed() {
    while (!waiting.isEmpty() && regrouper.isBehind(waiting.element().rows().unit())) {
      bytes -= waiting.remove().bytes();
    }
  }

  public long bytes() {
    return bytes;
  }
}
