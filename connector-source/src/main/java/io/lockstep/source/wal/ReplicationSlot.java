package io.lockstep.source.wal;

import io.lockstep.postgres.catalog.FailoverSlots;
import io.lockstep.postgres.jdbc.Sessions;
import io.lockstep.postgres.jdbc.Sql;
import io.lockstep.protocol.Lsn;
import io.lockstep.protocol.QualifiedName;
import io.lockstep.source.config.SourceConfig;
import java.sql.Connection;
import java.sql.SQLException;
import java.sql.SQLTransientException;
import java.time.Duration;
import java.util.Optional;
import org.apache.kafka.connect.errors.ConnectException;

/** The connector's replication slot. */
public final class ReplicationSlot {
  /** A slot. It is {@code lost} if the server has removed WAL that it needs. */
  public record Slot(long confirmed, boolean lost) {}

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
        "SELECT plugin = 'pgoutput' AND database = current_database(), confirmed_flush_lsn, %s FROM pg_replication_slots s WHERE slot_name = ?"
            .formatted(LOST),
        row -> {
          if (!row.getBoolean(1)) {
            throw new ConnectException(
                "Slot %s exists, but is not a pgoutput slot of this database. Set another slot.name."
                    .formatted(config.slot()));
          }
          if (row.getString(2) == null) {
            throw new SQLTransientException("Slot " + config.slot() + " is still being created");
          }
          return new Slot(Lsn.parse(row.getString(2)), row.getBoolean(3));
        },
        config.slot());
  }

  /**
   * Whether the slot is there, if only just being created, as when a running connector is deployed
   * again.
   */
  public boolean exists() throws SQLException {
    try {
      return find().isPresent();
    } catch (SQLTransientException e) {
      return true;
    }
  }

  boolean isFailover() throws SQLException {
    return Sql.anyTrue(
        connection,
        "SELECT (to_jsonb(s) ->> 'failover')::bool FROM pg_replication_slots s WHERE slot_name = ?",
        config.slot());
  }

  /**
   * Makes it a failover slot or none, as {@code slot.failover} says, where the server has them.
   * Returns whether it is one. A slot that is in use stays as it is until the next epoch.
   */
  public boolean followFailoverSetting(Sessions sessions)
      throws SQLException, InterruptedException {
    if (new FailoverSlots(connection).areAvailable()
        && isFailover() != config.createsFailoverSlot()
        && awaitRelease(Duration.ofSeconds(5))) {
      try (Connection replication = sessions.openReplication()) {
        Sql.execute(
            replication,
            "ALTER_REPLICATION_SLOT %s (FAILOVER %s)"
                .formatted(QualifiedName.quote(config.slot()), config.createsFailoverSlot()));
      }
    }
    return isFailover();
  }

  /**
   * How far the slot's WAL sender may read now. A temporary copy of the slot would not wait for the
   * standbys by itself.
   */
  long readableEnd() throws SQLException {
    long end = new SourceServer(connection).walEnd();
    return config.createsFailoverSlot() ? new FailoverSlots(connection).limit(end) : end;
  }

  public boolean isLost() throws SQLException {
    return Sql.anyTrue(
        connection,
        "SELECT %s FROM pg_replication_slots s WHERE slot_name = ? AND database = current_database()"
            .formatted(LOST),
        config.slot());
  }

  /** Creates the slot, with no network timeout, as that waits for the transactions in progress. */
  public void create() throws SQLException {
    runPatiently("SELECT pg_create_logical_replication_slot(?, 'pgoutput')", config.slot());
  }

  public void drop() throws SQLException {
    Sql.run(connection, "SELECT pg_drop_replication_slot(?)", config.slot());
  }

  /** Waits for a WAL sender that is ending to let the slot go, and says whether it has. */
  public boolean awaitRelease(Duration timeout) throws SQLException, InterruptedException {
    long deadline = System.nanoTime() + timeout.toNanos();
    for (long pause = 1;
        Sql.anyTrue(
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

  /** Advances the slot, with no network timeout, as the server must read the WAL up to there. */
  public void advance(long lsn) throws SQLException {
    runPatiently(
        "SELECT pg_replication_slot_advance(slot_name, lsn) FROM pg_replication_slots, CAST(? AS pg_lsn) lsn WHERE slot_name = ? AND confirmed_flush_lsn <= lsn",
        Lsn.format(lsn),
        config.slot());
  }

  private void runPatiently(String sql, Object... parameters) throws SQLException {
    int timeout = connection.getNetworkTimeout();
    connection.setNetworkTimeout(Runnable::run, 0);
    Sql.run(connection, sql, parameters);
    connection.setNetworkTimeout(Runnable::run, timeout);
  }

  /**
   * Whether the WAL after an LSN is a backlog to read in bulk: long enough, and longer than what
   * the server would read again before it.
   */
  boolean hasBacklogAfter(long lsn) throws SQLException {
    long least = config.leastBulkBytes();
    return least > 0
        && Sql.anyTrue(
            connection,
            "SELECT ? >= greatest(?, ?::pg_lsn - restart_lsn) FROM pg_replication_slots WHERE slot_name = ?",
            readableEnd() - lsn,
            least,
            Lsn.format(lsn),
            config.slot());
  }

  /**
   * Ends any session that still has a temporary copy of the slot, which would keep WAL. Only the
   * slot's holder may call it.
   */
  void endBulkSession() throws SQLException {
    Sql.run(
        connection,
        """
    SELECT pg_terminate_backend(a.pid, 5000) FROM pg_replication_slots s JOIN pg_stat_activity a ON a.pid = s.active_pid
    WHERE s.slot_name = ? AND s.temporary AND a.usename = session_user""",
        BulkReader.slotName(config));
  }

  /** How many more slots the server has room for. */
  public int free() throws SQLException {
    return (int)
        Sql.number(
            connection,
            "SELECT current_setting('max_replication_slots')::int - count(*) FROM pg_replication_slots");
  }

  /** Creates the connector's slot at the position of another. */
  public void copyFrom(String other) throws SQLException {
    Sql.run(
        connection,
        "SELECT pg_copy_logical_replication_slot(?::name, ?::name, false)",
        other,
        config.slot());
  }
}
