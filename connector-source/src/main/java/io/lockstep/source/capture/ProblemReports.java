package io.lockstep.source.capture;

import io.lockstep.protocol.Problem;
import io.lockstep.source.load.TableReloader;
import io.lockstep.source.publish.Publisher;
import io.lockstep.source.schema.SchemaPoller;
import io.lockstep.source.time.Clock;
import io.lockstep.source.wal.WalStream;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;

/**
 * Sends the source's problems to the control topic: when they change, and periodically to show that
 * the source is alive.
 */
final class ProblemReports {
  private static final Duration LOOK_INTERVAL = Duration.ofMillis(250);
  private static final Duration REPEAT_INTERVAL = Duration.ofSeconds(5);
  private static final Duration LONG_SILENCE = Duration.ofSeconds(20);
  private static final int MOST_PROBLEMS = 100;

  private final Publisher publisher;
  private final SchemaPoller schemas;
  private final TableReloader reloader;
  private final WalStream wal;
  private List<Problem> sent = List.of();
  private final Clock.Timer look;
  private final Clock.Timer repeat;

  ProblemReports(
      Publisher publisher,
      SchemaPoller schemas,
      TableReloader reloader,
      WalStream wal,
      Clock clock) {
    this.look = clock.timer();
    this.repeat = clock.timer();
    this.publisher = publisher;
    this.schemas = schemas;
    this.reloader = reloader;
    this.wal = wal;
  }

  /** Call between units. */
  void sendIfDue() {
    if (look.isDue()) {
      send();
    }
  }

  /** Sends the problems now, if they have changed or a repeat is due. */
  void send() {
    List<Problem> all = new ArrayList<>();
    if (wal.silence().compareTo(LONG_SILENCE) > 0) {
      all.add(
          Problem.ofStream(
              "The source's WAL sender, backend %s, sends nothing. It goes on by itself if it is passing over a rewrite or a large transaction. If it is idle, restart the source connector's task."
                  .formatted(wal.backend())));
    }
    wal.failoverObstacles().forEach(text -> all.add(Problem.ofStream(text)));
    all.addAll(schemas.problems());
    all.addAll(reloader.problems());
    List<Problem> now = new ArrayList<>(all.subList(0, Math.min(all.size(), MOST_PROBLEMS)));
    if (all.size() > now.size()) {
      now.add(
          Problem.ofStream(
              (all.size() - now.size()) + " more tables are missing or await a reload."));
    }
    if (!now.equals(sent) || repeat.isDue()) {
      publisher.report(now);
      sent = now;
      repeat.restart(REPEAT_INTERVAL);
    }
    look.restart(LOOK_INTERVAL);
  }
}
