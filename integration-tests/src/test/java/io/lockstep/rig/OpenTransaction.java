package io.lockstep.rig;

import java.sql.Connection;
import java.sql.SQLException;
import java.sql.Statement;
import java.util.List;

/**
 * A transaction on a link's source that stays open, and what the target does about it meanwhile.
 */
public final class OpenTransaction implements AutoCloseable {
  private final TestStream link;
  private final Connection connection;

  public OpenTransaction(TestStream link, String sql) throws SQLException {
    this.link = link;
    this.connection = link.source.connect();
    run("BEGIN; " + sql);
  }

  public void run(String sql) throws SQLException {
    try (Statement statement = connection.createStatement()) {
      statement.execute(sql);
    }
  }

  /**
   * The xids of the target's open transactions that have written a table, and are waiting for more.
   */
  public List<String> speculations(String table) throws SQLException {
    return link.target.query(
        "SELECT backend_xid FROM pg_stat_activity JOIN pg_locks USING (pid) WHERE datname = current_database() AND relation = ?::regclass"
            + " AND backend_xid IS NOT NULL AND state = 'idle in transaction' AND state_change < now() - interval '0.5 s' AND mode = 'RowExclusiveLock'",
        table);
  }

  /** Waits until the target has one, and returns its xid. */
  public String awaitSpeculation(String table) throws SQLException {
    link.awaitHealthy(() -> !speculations(table).isEmpty());
    return link.await().until(() -> speculations(table), xids -> !xids.isEmpty()).get(0);
  }

  @Override
  public void close() throws SQLException {
    connection.close();
  }
}
