package io.lockstep.source.publish;

import io.lockstep.postgres.jdbc.Sql;
import io.lockstep.source.time.Clock;
import java.sql.Connection;
import java.sql.SQLException;
import java.sql.SQLTransientException;

/**
 * The running connector's word that a joining sink's snapshot may be sent. Only it knows whether a
 * rename has taken a column out from under a filter or a mask. It gives its word by holding an
 * advisory lock, which counts only from the same role.
 */
public record JoinPermit(Connection connection, String snapshot) {
  private int key() {
    return snapshot.hashCode() & Integer.MAX_VALUE;
  }

  public void give() throws SQLException {
    Sql.run(connection, "SELECT pg_try_advisory_lock_shared(1280527187, ?)", key());
  }

  /**
   * Waits for the running connector.
   *
   * @throws SQLTransientException if it has not given the permit by the deadline
   */
  public void await(Clock.Timer deadline) throws SQLException, InterruptedException {

    while (!Sql.anyTrue(
        connection,
        "SELECT true FROM pg_locks JOIN pg_stat_activity USING (pid) WHERE locktype = 'advisory' AND (classid, objid, objsubid) = (1280527187, ?::oid, 2) AND usename = session_user",
        key())) {
      if (deadline.isDue()) {
        throw new SQLTransientException(
            "The stream's own source connector has not allowed this load. It must be running and caught up, with no table held back in lockstep status");
      }
      Thread.sleep(100);
    }
  }
}
