package io.lockstep.sink.pipeline;

import io.lockstep.protocol.CommitUnit;
import io.lockstep.scheduler.regroup.Chunk;
import io.lockstep.sink.metrics.SinkMetrics;
import io.lockstep.sink.metrics.Stage;
import java.util.ArrayDeque;
import java.util.List;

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

  StageTimer(SinkMetrics metrics) {
    this.metrics = metrics;
  }

  /**
   * Takes note of chunks that were released at that time, by the wall clock and by {@code
   * nanoTime}.
   */
  void released(List<Chunk> chunks, long millis, long nanos) {
    Group group = new Group(nanos);
    long captureMillis = 0;
    long regroupMillis = 0;
    for (Chunk chunk : chunks) {
      if (chunk.last() && chunk.unit().kind() == CommitUnit.Kind.TRANSACTION) {
        group.waiting++;
        long produced = chunk.millis() == 0 ? millis : chunk.millis();
        captureMillis += Math.max(0, produced - chunk.unit().micros() / 1000);
        regroupMillis += Math.max(0, millis - produced);
      }
    }
    if (group.waiting > 0) {
      groups.add(group);
      metrics.spent(Stage.CAPTURE, captureMillis / 1e3);
      metrics.spent(Stage.REGROUP, regroupMillis / 1e3);
    }
  }

  void dispatched(int transactions, long nanos) {
    for (int left = transactions; left > 0; ) {
      Group group = groups.element();
      int taken = Math.min(left, group.waiting);
      metrics.spent(Stage.CONNECTION_WAIT, taken * ((double) (nanos - group.nanos) / 1e9));
      left -= taken;
      group.waiting -= taken;
      if (group.waiting == 0) {
        groups.remove();
      }
    }
  }
}
