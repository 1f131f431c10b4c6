package io.lockstep.cli.status;

import io.lockstep.cli.terminal.CommandException;
import io.lockstep.cli.terminal.Terminal;
import io.lockstep.postgres.state.Status;
import java.sql.Connection;
import java.sql.SQLException;
import java.time.Duration;
import java.util.Locale;
import java.util.function.Consumer;

/** Polls until a stream reaches a goal. Fails if it is fenced, or its sink stays stopped. */
public final class ProgressWaiter {
  /** How long a sink may show as stopped before the wait fails. A restart takes less. */
  private static final Duration ABSENCE = Duration.ofSeconds(15);

  private static final Duration STATUS_INTERVAL = Duration.ofSeconds(1);
  private static final Duration POLL_INTERVAL = Duration.ofMillis(200);

  /** The condition to wait for. */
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
        POLL_INTERVAL,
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

  /** What to do with each status so that a wait fails after a time. */
  public static Consumer<Status> failingAfter(Duration timeout) {
    long began = System.nanoTime();
    return status -> {
      if (System.nanoTime() - began > timeout.toNanos()) {
        throw new CommandException(
            "The target has not caught up within %s s. %s Mend that, or pass a longer --wait."
                .formatted(
                    timeout.toSeconds(),
                    status.waitingFor() != null
                            && !status.waitingFor().startsWith("lockstep verify")
                        ? "The sink is waiting for " + status.waitingFor() + "."
                        : status.problems().stream()
                            .findFirst()
                            .orElse(
                                "It is "
                                    + Math.round(status.lagSeconds())
                                    + " s behind: check that the source connector is running.")));
      }
    };
  }

  public static void await(
      Connection target, String stream, Duration interval, Goal goal, Consumer<Status> onStatus)
      throws SQLException, InterruptedException {
    long seen = System.nanoTime();
    long pollsPerStatus = STATUS_INTERVAL.dividedBy(interval);
    for (int polls = 1; !goal.isReached(); polls++) {
      if (polls % pollsPerStatus == 0) {
        Status status =
            Status.read(target, stream)
                .orElseThrow(
                    () ->
                        new CommandException(
                            "The target no longer has the stream " + stream + "."));
        if (status.obstacle().isEmpty()) {
          seen = System.nanoTime();
        } else if (status.state().equals("fenced")
            || System.nanoTime() - seen > ABSENCE.toNanos()) {
          throw new CommandException(status.obstacle().get());
        }
        onStatus.accept(status);
      }
      Thread.sleep(interval.toMillis());
    }
  }
}
