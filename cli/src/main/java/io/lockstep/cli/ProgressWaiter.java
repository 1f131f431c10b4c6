package io.lockstep.cli;

import io.lockstep.cli.stream.Vigil;
import io.lockstep.postgres.state.Status;
import java.sql.Connection;
import java.sql.SQLException;
import java.util.Locale;

/** Waits for a running stream to get somewhere, and gives up if it stops. */
final class ProgressWaiter {

  /** Says whether the stream is there. */
  interface Goal {
    boolean isReached() throws SQLException;
  }

  private ProgressWaiter() {}

  static void await(Connection target, String stream, String activity, Terminal terminal, Goal goal)
      throws SQLException, InterruptedException {
    Vigil vigil = new Vigil();
    while (!goal.isReached()) {
      Status status = Status.read(target, stream).orElseThrow();
      vigil.observe(status);
      terminal.live(
          String.format(
              Locale.ROOT,
              "%s  lag %.1f s%s",
              activity,
              status.lagSeconds(),
              status.waitingFor() != null
                  ? "  waiting for " + status.waitingFor()
                  : status.problems().stream()
                      .findFirst()
                      .map(problem -> "  " + problem)
                      .orElse("")));
      Thread.sleep(200);
    }
  }
}
