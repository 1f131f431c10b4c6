package io.lockstep.sink.synchronous;

import io.lockstep.sink.metrics.SinkMetrics;
import java.util.Locale;
import java.util.stream.Stream;

/** The metrics that only a synchronous node's sink has. Their names are these in lower case. */
public enum RoundCounter {
  ROUNDS,
  COMMITS,
  COMMIT_WAIT_MICROSECONDS,
  REFUSALS,
  TERMINATIONS;

  public static void register(SinkMetrics metrics) {
    Stream.of(values()).forEach(counter -> counter.add(metrics, 0));
  }

  void add(SinkMetrics metrics, long count) {
    metrics.count(name().toLowerCase(Locale.ROOT), (double) count);
  }
}
