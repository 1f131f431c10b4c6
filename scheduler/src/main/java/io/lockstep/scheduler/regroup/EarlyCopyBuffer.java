package io.lockstep.scheduler.regroup;

import io.lockstep.protocol.CommitUnit;
import java.util.ArrayDeque;
import java.util.List;
import org.jspecify.annotations.Nullable;

/**
 * Whole transactions that came ahead of their ordinary copies, and take their place if their turn
 * comes first. One that does not fit the budget is dropped. One thread owns it.
 */
public final class EarlyCopyBuffer<T> {
  private record Preview<T>(CommitUnit unit, List<StampedRecord<T>> records, long bytes) {}

  private final Regrouper<T> regrouper;
  private final long budget;
  private final ArrayDeque<Preview<T>> waiting = new ArrayDeque<>();
  private long bytes;

  public EarlyCopyBuffer(Regrouper<T> regrouper, long budget) {
    this.regrouper = regrouper;
    this.budget = budget;
  }

  public void offer(CommitUnit unit, List<StampedRecord<T>> records, long size) {
    dropPassed();
    if (bytes + size <= budget) {
      waiting.add(new Preview<>(unit, records, size));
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
        new Chunk<>(first.unit(), regrouper.progress(), first.records(), first.bytes(), true, true);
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
