package io.lockstep.source.wal;

import static java.nio.charset.StandardCharsets.UTF_8;

import io.lockstep.postgres.jdbc.Sessions;
import io.lockstep.postgres.jdbc.Sql;
import io.lockstep.protocol.Lsn;
import io.lockstep.protocol.ServerIdentity;
import java.sql.Connection;
import java.sql.DatabaseMetaData;
import java.sql.SQLException;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.regex.Matcher;
import java.util.regex.Pattern;

/** What the source server says of its WAL, its clock and its transactions. */
public record SourceServer(Connection connection) {

  /** The pids that block a backend. A prepared transaction shows as 0. */
  public List<Integer> blockersOf(int backend) throws SQLException {
    return Sql.query(
        connection, "SELECT unnest(pg_blocking_pids(?))", row -> row.getInt(1), backend);
  }

  /**
   * Whether a WAL sender may keep skipping a table that was published while a transaction was
   * writing it. PostgreSQL 14.18, 15.13, 16.9 and 17.5 fixed that bug.
   */
  public boolean missesNewlyPublishedTables() throws SQLException {
    DatabaseMetaData server = connection.getMetaData();
    return server.getDatabaseMinorVersion()
        < Map.of(14, 18, 15, 13, 16, 9, 17, 5).getOrDefault(server.getDatabaseMajorVersion(), 0);
  }

  /** How far the WAL can be read now. */
  public long walEnd() throws SQLException {
    return Lsn.parse(
        Sql.text(
            connection,
            "SELECT CASE WHEN pg_is_in_recovery() THEN pg_last_wal_replay_lsn() ELSE pg_current_wal_flush_lsn() END"));
  }

  /** The server's clock, in milliseconds since 1970. */
  public long clock() throws SQLException {
    return Sql.number(connection, "SELECT (extract(epoch FROM clock_timestamp()) * 1000)::bigint");
  }

  /** Writes a message to the WAL, durably, and in UTF-8 whatever the database's encoding. */
  public void emit(MessageKind kind, String content) throws SQLException {
    Sql.run(
        connection,
        "SELECT pg_logical_emit_message(true, ?, ?::bytea)",
        kind.prefix,
        content.getBytes(UTF_8));
  }

  /** Commits a transaction that changes nothing, so that the stream moves on from where it is. */
  public void advanceWal() throws SQLException {
    Sql.execute(connection, "SELECT pg_current_xact_id()");
  }

  /** Which server this is, and where its timeline came from. */
  public static ServerIdentity identify(Sessions sessions, long epoch) throws SQLException {
    try (Connection replication = sessions.openReplication()) {
      ServerIdentity server =
          Sql.query(
                  replication,
                  "IDENTIFY_SYSTEM",
                  row ->
                      new ServerIdentity(epoch, row.getString(1), row.getLong(2), new HashMap<>()))
              .get(0);
      if (server.timeline() > 1) {
        String history =
            Sql.query(replication, "TIMELINE_HISTORY " + server.timeline(), row -> row.getString(2))
                .get(0);
        Matcher fork = Pattern.compile("(?m)^(\\d+)\\t(\\S+)").matcher(history);
        while (fork.find()) {
          server.forks().put(Long.parseLong(fork.group(1)), Lsn.parse(fork.group(2)));
        }
      }
      return server;
    }
  }

  /**
   * Waits until a transaction is visible, which can be after its commit is in the WAL. Returns
   * false instead of waiting if this connector is a named synchronous standby, as the commit may be
   * waiting for it.
   */
  public boolean awaitEnd(long xid) throws SQLException, InterruptedException {
    for (long pause = 1;
        Sql.anyTrue(
            connection,
            "SELECT true FROM pg_locks WHERE locktype = 'transactionid' AND transactionid::text = ? AND mode = 'ExclusiveLock' AND granted",
            Long.toString(xid));
        pause = Math.min(2 * pause, 100)) {
      if (synchronousStandby() == SynchronousStandby.NAMED) {
        return false;
      }
      Thread.sleep(pause);
    }
    return true;
  }

  public SynchronousStandby synchronousStandby() throws SQLException {
    return SynchronousStandby.read(connection);
  }
}
