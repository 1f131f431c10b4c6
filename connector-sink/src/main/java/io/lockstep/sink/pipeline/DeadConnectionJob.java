package io.lockstep.sink.pipeline;

import io.lockstep.postgres.jdbc.Sql;
import java.sql.Connection;
import java.sql.SQLException;
import java.sql.SQLTransientConnectionException;
import java.util.HashMap;
import java.util.Map;

/**
 * Detects dead connections. Apply statements have no timeout, so this fails the pipeline if a
 * worker awaits a reply while its backend has been idle or gone for 20 checks.
 */
final class DeadConnectionJob implements MaintenanceJob {
  private static final int IDLE_CHECKS = 20;

  /** A text for each backend that changes unless the backend is waiting for its client. */
  private static final String ACTIVITY =
      "SELECT pid, concat(CASE wait_event_type WHEN 'Client' THEN state_change ELSE clock_timestamp() END) FROM pg_stat_activity WHERE pid = ANY (?)";

  /** What the server said of a backend, and at how many checks in a row. */
  private record Activity(String text, int checks) {}

  private final Connection connection;
  private final ApplyWorkerPool pool;
  private Map<Integer, Activity> previous = Map.of();

  DeadConnectionJob(Connection connection, ApplyWorkerPool pool) {
    this.connection = connection;
    this.pool = pool;
  }

  @Override
  public void run() throws SQLException {
    int[] busy = pool.busyBackends();
    Map<Integer, String> texts =
        Sql.map(connection, ACTIVITY, row -> row.getInt(1), row -> row.getString(2), busy);
    Map<Integer, Activity> now = new HashMap<>();
    for (int backend : busy) {
      String text = texts.getOrDefault(backend, "");
      Activity before = previous.get(backend);
      int checks = before != null && before.text().equals(text) ? before.checks() + 1 : 1;
      if (checks > IDLE_CHECKS) {
        throw new SQLTransientConnectionException(
            "The connection to backend " + backend + " has gone silent");
      }
      now.put(backend, new Activity(text, checks));
    }
    previous = now;
  }
}
