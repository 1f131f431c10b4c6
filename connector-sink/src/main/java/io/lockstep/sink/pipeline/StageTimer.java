package io.lockstep.sink.pipeline;

import io.lockstep.protocol.CommitUnit;
import io.lockstep.scheduler.batch.DecodedChunk;
import io.lockstep.sink.metrics.SinkMetrics;
import io.lockstep.sink.metrics.Stage;
import java.util.ArrayDeque;

/** Times the stages before a transaction has a connection. The dispatcher's thread owns it. */
final class StageTimer {
  /** Transactions that arrived together, and are still waiting. */
  private static final class Group {
    final long nanos;
    int waiting;

    Group(long nanos) {
      this.nanos = nanos;
    }
  }

  private final SinkMetrics metrics;
  private final ArrayDeque<Group> groups = new ArrayDeque<>();

  // The group that is being decoded.
  private Group group = new Group(0);
  private long releasedMillis;
  private long captureMillis;
  private long regroupMillis;

  StageTimer(SinkMetrics metrics) {
    this.metrics = metrics;
  }

  /**
   * Begins a group of chunks that were released at that time, by the wall clock and by {@code
   * nanoTime}.
   */
  void released(long millis, long nanos) {
    group = new Group(nanos);
    releasedMillis = millis;
    captureMillis = 0;
    regroupMillis = 0;
  }

  /** Adds a chunk, which Kafka's producer took at that time, or at an unknown one if it is 0. */
  void add(DecodedChunk chunk, long producedMillis) {
    if (chunk.last() && chunk.unit().kind() == CommitUnit.Kind.TRANSACTION) {
      group.waiting++;
      long produced = producedMillis == 0 ? releasedMillis : producedMillis;
      captureMillis += Math.max(0, produced - chunk.unit().micros() / 1000);
      regroupMillis += Math.max(0, releasedMillis - produced);
    }
  }

  /** Ends the group. */
  void report() {
    if (group.waiting > 0) {
      groups.add(group);
      metrics.spent(Stage.CAPTURE, captureMillis / 1e3);
      metrics.spent(Stage.REGROUP, regroupMillis / 1e3);
    }
  }

  void dispatched(int transactions, long nanos) {
    for (int left = transactions; left > 0; ) {
      Group oldest = groups.element();
      int taken = Math.min(left, oldest.waiting);
      metrics.spent(Stage.CONNECTION_WAIT, taken * ((double) (nanos - oldest.nanos) / 1e9));
      left -= taken;
      oldest.waiting -= taken;
      if (oldest.waiting == 0) {
        groups.remove();
      }
    }
  }
}
