package io.lockstep.source.capture;

import io.lockstep.protocol.Problem;
import io.lockstep.source.postgres.WalStream;
import io.lockstep.source.publish.Publisher;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.TimeUnit;

/**
 * Tells sinks what keeps them from following: at once when that changes, and now and then to show
 * that the source is alive.
 */
final class ProblemReports {
  private static final long LOOK_NANOS = TimeUnit.MILLISECONDS.toNanos(250);
  private static final long REPEAT_NANOS = TimeUnit.SECONDS.toNanos(5);
  private static final Duration LONG_SILENCE = Duration.ofSeconds(20);
  private static final int MOST_PROBLEMS = 100;

  private final Publisher publisher;
  private final SchemaPoller schemas;
  private final TableReloader reloader;
  private final WalStream wal;
  private List<Problem> sent = List.of();
  private long nextLook = System.nanoTime();
  private long nextRepeat = System.nanoTime();

  ProblemReports(Publisher publisher, SchemaPoller schemas, TableReloader reloader, WalStream wal) {
    this.publisher = publisher;
    this.schemas = schemas;
    this.reloader = reloader;
    this.wal = wal;
  }

  /** Call between units. */
  void sendIfDue() {
    if (System.nanoTime() - nextLook >= 0) {
      send();
    }
  }

  /** Sends the list now, if it is news. */
  void send() {
    List<Problem> all = new ArrayList<>();
    if (wal.silence().compareTo(LONG_SILENCE) > 0) {
      all.add(
          Problem.ofStream(
              "The source's WAL sender, backend "
                  + wal.backend()
                  + ", sends nothing. It goes on by itself if it is passing over a rewrite or a large transaction. If it is idle, restart the source connector's task."));
    }
    all.addAll(schemas.problems());
    all.addAll(reloader.problems());
    List<Problem> now = new ArrayList<>(all.subList(0, Math.min(all.size(), MOST_PROBLEMS)));
    if (all.size() > now.size()) {
      now.add(
          Problem.ofStream(
              (all.size() - now.size()) + " more tables are missing or await a reload."));
    }
    if (!now.equals(sent) || System.nanoTime() - nextRepeat >= 0) {
      publisher.report(now);
      sent = now;
      nextRepeat = System.nanoTime() + REPEAT_NANOS;
    }
    nextLook = System.nanoTime() + LOOK_NANOS;
  }
}
