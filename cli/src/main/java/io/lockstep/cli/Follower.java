package io.lockstep.cli;

import io.lockstep.cli.stream.Status;
import java.sql.Connection;
import java.sql.SQLException;
import java.time.Duration;
import java.util.Locale;

/** Waits for a running stream to get somewhere, and gives up if it stops. */
final class Follower {
  private static final Duration ABSENCE = Duration.ofSeconds(15);

  /** Says whether the stream is there. */
  interface Goal {
    boolean isReached() throws SQLException;
  }

  private Follower() {}

  static void await(Connection target, String stream, String activity, Terminal terminal, Goal goal)
      throws SQLException, InterruptedException {
    long seen = System.nanoTime();
    while (!goal.isReached()) {
      Status status = Status.read(target, stream).orElseThrow();
      if (status.obstacle().isEmpty()) {
        seen = System.nanoTime();
      } else if (status.state().equals("fenced") || System.nanoTime() - seen > ABSENCE.toNanos()) {
        throw new IllegalStateException(status.obstacle().get());
      }
      terminal.live(
          String.format(
              Locale.ROOT,
              "%s  lag %.1f s%s",
              activity,
              status.lagSeconds(),
              status.waitingFor() == null ? "" : "  waiting for " + status.waitingFor()));
      Thread.sleep(200);
    }
  }
}
