package io.lockstep.postgres.state;

import io.lockstep.postgres.jdbc.ConnectionInfo;
import io.lockstep.postgres.jdbc.Sql;
import io.lockstep.protocol.ApplyProgress;
import io.lockstep.protocol.Lsn;
import java.sql.Connection;
import java.sql.SQLException;
import java.time.Duration;
import java.util.Optional;

/**
 * How far a target has come.
 *
 * @param lagSeconds how old the source's last applied commit or heartbeat is
 * @param changes the rows changed so far, those of loads included
 * @param busyConnections how many of the stream's connections are in a transaction
 * @param reloading whether a reload keeps some tables behind the position
 */
public record Progress(
    ApplyProgress applied,
    double lagSeconds,
    long transactions,
    long changes,
    int busyConnections,
    boolean reloading) {

  /** The stream's progress, or none if no sink has started on it. */
  public static Optional<Progress> read(Connection target, String stream) throws SQLException {
    return !SchemaMigrator.has(target, "progress")
        ? Optional.empty()
        : Sql.first(
            target,
            """
      SELECT greatest(0, extract(epoch FROM clock_timestamp() - source_time)), transactions, changes,
        (SELECT count(*) FROM pg_stat_activity WHERE pid IN (SELECT lockstep.sessions(name)) AND xact_start IS NOT NULL), *
      FROM lockstep.progress WHERE name = ?""",
            row ->
                new Progress(
                    ProgressStore.progress(row),
                    row.getDouble(1),
                    row.getLong(2),
                    row.getLong(3),
                    row.getInt(4),
                    new StagedReloadStore(target, stream).isPending()),
            stream);
  }

  /**
   * Emits a logical message on the source, and returns its LSN, which follows all commits so far.
   */
  public static long sourceEnd(ConnectionInfo source) throws SQLException {
    return Lsn.parse(
        source.query("SELECT pg_logical_emit_message(true, 'lockstep.mark', '')").get(0));
  }

  public boolean loading() {
    return applied.loading();
  }

  /** In an initial load: the share of it, from 0 to 1, that is applied. */
  public double loadedShare() {
    return applied.position().loadedShare();
  }

  /**
   * In an initial load: how long the rest will take at the pace so far, once there is enough to
   * tell.
   */
  public Optional<Duration> loadTimeLeft(long nowMillis) {
    double share = loadedShare();
    // A generation is the time at which its load began.
    return share < 0.01
        ? Optional.empty()
        : Optional.of(
            Duration.ofMillis(
                (long)
                    ((double) Math.max(0, nowMillis - applied.generation())
                        * (1 - share)
                        / share)));
  }

  public boolean hasReached(long sourceLsn) {
    return !loading() && !reloading && applied.position().lsn() >= sourceLsn;
  }
}
