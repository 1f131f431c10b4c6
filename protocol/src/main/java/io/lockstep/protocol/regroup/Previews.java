package io.lockstep.protocol.regroup;

import io.lockstep.protocol.Unit;
import java.util.ArrayDeque;
import java.util.List;
import org.jspecify.annotations.Nullable;

/**
 * Whole transactions that came ahead of their ordinary copies, and take their place if their turn
 * comes first. One that does not fit the budget is dropped. One thread owns it.
 */
public final class Previews<T> {
  private record Preview<T>(Unit unit, List<Entry<T>> entries, long bytes) {}

  private final Regrouper<T> regrouper;
  private final long budget;
  private final ArrayDeque<Preview<T>> waiting = new ArrayDeque<>();
  private long bytes;

  public Previews(Regrouper<T> regrouper, long budget) {
    this.regrouper = regrouper;
    this.budget = budget;
  }

  public void offer(Unit unit, List<Entry<T>> entries, long size) {
    dropPassed();
    if (bytes + size <= budget) {
      waiting.add(new Preview<>(unit, entries, size));
      bytes += size;
    }
  }

  /** Releases the next unit, if it is here. No other may be half released. */
  @Nullable Chunk<T> poll() {
    dropPassed();
    Preview<T> first = waiting.peek();
    if (first == null || !regrouper.isNext(first.unit())) {
      return null;
    }
    Chunk<T> chunk =
        new Chunk<>(first.unit(), regrouper.cursor(), first.entries(), first.bytes(), true, true);
    regrouper.pass(first.unit());
    dropPassed();
    return chunk;
  }

  private void dropPassed() {
    while (!waiting.isEmpty() && regrouper.isBehind(waiting.element().unit())) {
      bytes -= waiting.remove().bytes();
    }
  }

  public long bytes() {
    return bytes;
  }
}
