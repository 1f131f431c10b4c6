package io.lockstep.cli.status;

import io.lockstep.cli.terminal.CommandException;
import io.lockstep.cli.terminal.Terminal;
import io.lockstep.postgres.state.Status;
import java.sql.Connection;
import java.sql.SQLException;
import java.time.Duration;
import java.util.Locale;
import java.util.function.Consumer;

/**
 * Waits for a running stream to get somewhere, and gives up if it is fenced or its sink stays away.
 */
public final class ProgressWaiter {
  /** A sink that restarts is away for less than this. */
  private static final Duration ABSENCE = Duration.ofSeconds(15);

  private static final int POLLS_PER_STATUS = 10;

  /** Says whether the stream is there. */
  public interface Goal {
    boolean isReached() throws SQLException;
  }

  private ProgressWaiter() {}

  /** Waits, and shows the lag meanwhile. */
  public static void await(
      Connection target, String stream, String activity, Terminal terminal, Goal goal)
      throws SQLException, InterruptedException {
    await(
        target,
        stream,
        goal,
        status ->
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
                            .orElse(""))));
  }

  public static void await(Connection target, String stream, Goal goal, Consumer<Status> onStatus)
      throws SQLException, InterruptedException {
    long seen = System.nanoTime();
    for (int polls = 1; !goal.isReached(); polls++) {
      if (polls % POLLS_PER_STATUS == 0) {
        Status status = Status.read(target, stream).orElseThrow();
        if (status.obstacle().isEmpty()) {
          seen = System.nanoTime();
        } else if (status.state().equals("fenced")
            || System.nanoTime() - seen > ABSENCE.toNanos()) {
          throw new CommandException(status.obstacle().get());
        }
        onStatus.accept(status);
      }
      Thread.sleep(20);
    }
  }
}
