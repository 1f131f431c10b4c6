package io.lockstep.cli.demo;

import static java.util.Objects.requireNonNullElse;

import io.lockstep.postgres.jdbc.ConnectionInfo;
import java.sql.Connection;
import java.sql.SQLException;
import java.time.Duration;
import java.util.List;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.locks.LockSupport;
import org.jspecify.annotations.Nullable;

/**
 * A thread that repeats one step on its own connection, and connects again whenever the server
 * comes back.
 */
final class WorkloadThread implements AutoCloseable {
  /** One round of work. */
  interface Step {
    void run(Connection connection) throws SQLException;
  }

  private static final List<String> OUTAGES = List.of("08", "57", "40", "25006", "3D000", "55000");

  private final Thread thread;
  private volatile boolean stopped;
  private volatile @Nullable SQLException failure;

  private WorkloadThread(String name, ConnectionInfo database, Duration pause, Step step) {
    thread = new Thread(() -> run(database, pause, step), name);
  }

  static WorkloadThread start(String name, ConnectionInfo database, Duration pause, Step step) {
    WorkloadThread workload = new WorkloadThread(name, database, pause, step);
    workload.thread.setDaemon(true);
    workload.thread.start();
    return workload;
  }

  private void run(ConnectionInfo database, Duration pause, Step step) {
    while (!stopped && failure == null) {
      try (Connection connection = database.connect()) {
        while (!stopped) {
          step.run(connection);
          LockSupport.parkNanos(pause.toNanos());
        }
      } catch (SQLException e) {
        if (OUTAGES.stream().noneMatch(requireNonNullElse(e.getSQLState(), "08")::startsWith)) {
          failure = e;
        }
        LockSupport.parkNanos(TimeUnit.MILLISECONDS.toNanos(100));
      }
    }
  }

  /** Waits for the step in progress, and throws whatever ended the loop early. */
  @Override
  public void close() {
    stopped = true;
    try {
      thread.join();
    } catch (InterruptedException e) {
      Thread.currentThread().interrupt();
    }
    if (failure != null) {
      throw new IllegalStateException(
          thread.getName() + " failed: " + failure.getMessage(), failure);
    }
  }
}
