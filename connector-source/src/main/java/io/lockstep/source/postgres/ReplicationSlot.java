package io.lockstep.source.postgres;

import static java.nio.charset.StandardCharsets.UTF_8;

import io.lockstep.postgres.jdbc.Sessions;
import io.lockstep.postgres.jdbc.Sql;
import io.lockstep.protocol.Lsn;
import io.lockstep.protocol.ServerIdentity;
import io.lockstep.source.config.SourceConfig;
import java.sql.Connection;
import java.sql.DatabaseMetaData;
import java.sql.SQLException;
import java.time.Duration;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import org.apache.kafka.connect.errors.ConnectException;

/** The connector's replication slot, and what the server says of its WAL. */
public final class ReplicationSlot {
  /** A slot. It is {@code lost} if the server has removed WAL that it needs. */
  public record Slot(long confirmed, boolean lost) {}

  private static final String IN_USE = "55006";

  private static final String LOST =
      "wal_status = 'lost' OR to_jsonb(s) ->> 'invalidation_reason' IS NOT NULL";

  private final SourceConfig config;
  private final Connection connection;

  public ReplicationSlot(SourceConfig config, Connection connection) {
    this.config = config;
    this.connection = connection;
  }

  public Optional<Slot> find() throws SQLException {
    return Sql.first(
        connection,
        "SELECT plugin = 'pgoutput' AND database = current_database(), confirmed_flush_lsn, "
            + LOST
            + " FROM pg_replication_slots s WHERE slot_name = ?",
        row -> {
          if (!row.getBoolean(1)) {
            throw new ConnectException(
                "Slot "
                    + config.slot()
                    + " exists, but is not a pgoutput slot of this database. Set another slot.name.");
          }
          if (row.getString(2) == null) {
            throw new SQLException("Slot " + config.slot() + " is still being created", IN_USE);
          }
          return new Slot(Lsn.parse(row.getString(2)), row.getBoolean(3));
        },
        config.slot());
  }

  /**
   * Whether the slot is there, if only just being created, as when a running connector is deployed
   * again.
   */
  boolean exists() throws SQLException {
    try {
      return find().isPresent();
    } catch (SQLException e) {
      if (IN_USE.equals(e.getSQLState())) {
        return true;
      }
      throw e;
    }
  }

  public boolean isLost() throws SQLException {
    return Sql.holds(
        connection,
        "SELECT "
            + LOST
            + " FROM pg_replication_slots s WHERE slot_name = ? AND database = current_database()",
        config.slot());
  }

  public void drop() throws SQLException {
    Sql.query(connection, "SELECT pg_drop_replication_slot(?)", row -> true, config.slot());
  }

  /** Waits for a WAL sender that is ending to let the slot go, and says whether it has. */
  public boolean awaitRelease(Duration patience) throws SQLException, InterruptedException {
    long deadline = System.nanoTime() + patience.toNanos();
    for (long pause = 1;
        Sql.holds(
            connection,
            "SELECT active FROM pg_replication_slots WHERE slot_name = ?",
            config.slot());
        pause = Math.min(2 * pause, 200)) {
      if (System.nanoTime() - deadline >= 0) {
        return false;
      }
      Thread.sleep(pause);
    }
    return true;
  }

  /** Moves the slot forward. The server reads the WAL up to there, which takes any time. */
  void advance(long lsn) throws SQLException {
    int timeout = connection.getNetworkTimeout();
    connection.setNetworkTimeout(Runnable::run, 0);
    Sql.query(
        connection,
        "SELECT pg_replication_slot_advance(slot_name, lsn) FROM pg_replication_slots, CAST(? AS pg_lsn) lsn WHERE slot_name = ? AND confirmed_flush_lsn < lsn",
        row -> true,
        Lsn.format(lsn),
        config.slot());
    connection.setNetworkTimeout(Runnable::run, timeout);
  }

  /** How many more slots the server has room for. */
  public int free() throws SQLException {
    return Integer.parseInt(
        Sql.text(
            connection,
            "SELECT current_setting('max_replication_slots')::int - count(*) FROM pg_replication_slots"));
  }

  /** Creates the connector's slot at the position of another. */
  public void copyFrom(String other) throws SQLException {
    Sql.query(
        connection,
        "SELECT pg_copy_logical_replication_slot(?::name, ?::name, false)",
        row -> true,
        other,
        config.slot());
  }

  /** The backends that one is waiting for. A prepared transaction is 0. */
  public List<Integer> blockersOf(int backend) throws SQLException {
    return Sql.query(
        connection, "SELECT unnest(pg_blocking_pids(?))", row -> row.getInt(1), backend);
  }

  /**
   * Whether a WAL sender can go on taking a table for unpublished, if it was published while a
   * transaction was writing it. 14.18, 15.13, 16.9 and 17.5 mended that.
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
    return Long.parseLong(
        Sql.text(connection, "SELECT (extract(epoch FROM clock_timestamp()) * 1000)::bigint"));
  }

  /** An xid that is later than that of every transaction that has written so far. */
  public long takeXid() throws SQLException {
    return Long.parseLong(Sql.text(connection, "SELECT pg_current_xact_id()"));
  }

  /**
   * A place in the WAL after the end of every transaction before that one; or 0, if one is still
   * running.
   */
  public long walEndOnceOver(long xid) throws SQLException {
    return Lsn.parse(
        Sql.text(
            connection,
            "SELECT CASE WHEN pg_snapshot_xmin(pg_current_snapshot())::text::bigint > ? THEN pg_current_wal_insert_lsn() ELSE '0/0' END",
            xid));
  }

  /** Writes a message to the WAL, durably, and in UTF-8 whatever the database's encoding. */
  public void emit(String prefix, String content) throws SQLException {
    Sql.query(
        connection,
        "SELECT pg_logical_emit_message(true, ?, ?::bytea)",
        row -> true,
        prefix,
        content.getBytes(UTF_8));
  }

  /** Which server this is, and where its timeline came from. */
  public static ServerIdentity identify(Sessions connections, long run) throws SQLException {
    try (Connection replication = connections.openReplication()) {
      ServerIdentity server =
          Sql.query(
                  replication,
                  "IDENTIFY_SYSTEM",
                  row -> new ServerIdentity(run, row.getString(1), row.getLong(2), new HashMap<>()))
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
}
