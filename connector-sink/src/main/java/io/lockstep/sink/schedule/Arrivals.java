package io.lockstep.sink.schedule;

import io.lockstep.protocol.Unit;
import io.lockstep.protocol.regroup.Chunk;
import io.lockstep.sink.metrics.Meters;
import io.lockstep.sink.metrics.Stage;
import java.util.ArrayDeque;
import java.util.List;

/** Times the stages before a transaction has a connection. The planner's thread owns it. */
final class Arrivals {
  /** Transactions that arrived together, and are still waiting. */
  private static final class Group {
    final long nanos;
    int waiting;

    Group(long nanos) {
      this.nanos = nanos;
    }
  }

  private final Meters meters;
  private final ArrayDeque<Group> groups = new ArrayDeque<>();

  Arrivals(Meters meters) {
    this.meters = meters;
  }

  /**
   * Takes note of chunks that were released at that time, by the wall clock and by {@code
   * nanoTime}.
   */
  void released(List<Chunk<Object>> chunks, long millis, long nanos) {
    Group group = new Group(nanos);
    long captureMillis = 0;
    long regroupMillis = 0;
    for (Chunk<Object> chunk : chunks) {
      if (chunk.last() && chunk.unit().kind() == Unit.Kind.TRANSACTION) {
        group.waiting++;
        long produced =
            chunk.entries().isEmpty()
                ? millis
                : chunk.entries().get(chunk.entries().size() - 1).millis();
        captureMillis += Math.max(0, produced - chunk.unit().micros() / 1000);
        regroupMillis += Math.max(0, millis - produced);
      }
    }
    if (group.waiting > 0) {
      groups.add(group);
      meters.spent(Stage.CAPTURE, captureMillis / 1e3);
      meters.spent(Stage.REGROUP, regroupMillis / 1e3);
    }
  }

  void dispatched(int transactions, long nanos) {
    for (int left = transactions; left > 0; ) {
      Group group = groups.element();
      int taken = Math.min(left, group.waiting);
      meters.spent(Stage.CONNECTION_WAIT, taken * ((double) (nanos - group.nanos) / 1e9));
      left -= taken;
      group.waiting -= taken;
      if (group.waiting == 0) {
        groups.remove();
      }
    }
  }
}
