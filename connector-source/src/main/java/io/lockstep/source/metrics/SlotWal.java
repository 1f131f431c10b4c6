package io.lockstep.source.metrics;

import io.lockstep.postgres.jdbc.Sql;
import io.lockstep.protocol.Lsn;
import io.lockstep.source.config.SourceConfig;
import io.lockstep.source.time.Clock;
import io.lockstep.source.wal.SourceServer;
import java.sql.Connection;
import java.sql.SQLException;
import java.time.Duration;
import java.util.concurrent.atomic.AtomicBoolean;

/**
 * How much WAL the slot keeps. A reading starts the next query, on a thread and a session of its
 * own: the figure matters most while the capture thread is stuck, and a scrape must not wait for
 * the source.
 */
final class SlotWal {
  private static final Duration INTERVAL = Duration.ofSeconds(5);

  private final SourceConfig config;
  private final Clock.Timer next;
  private final AtomicBoolean asking = new AtomicBoolean();
  private volatile double bytes = Double.NaN;

  SlotWal(SourceConfig config, Clock clock) {
    this.config = config;
    this.next = clock.timer();
  }

  /** The last answer, or NaN if the source gave none. */
  double bytes() {
    if (next.isDue() && asking.compareAndSet(false, true)) {
      Thread thread = new Thread(this::ask, "lockstep-source-metrics");
      thread.setDaemon(true);
      thread.setContextClassLoader(getClass().getClassLoader());
      thread.start();
    }
    return bytes;
  }

  private void ask() {
    try (Connection connection = config.sessions().open()) {
      bytes =
          Sql.first(
                  connection,
                  "SELECT greatest(0, ?::pg_lsn - restart_lsn) FROM pg_replication_slots WHERE slot_name = ?",
                  row -> row.getDouble(1),
                  Lsn.format(new SourceServer(connection).walEnd()),
                  config.slot())
              .orElse(0.0);
    } catch (SQLException e) {
      bytes = Double.NaN;
    } finally {
      next.restart(INTERVAL);
      asking.set(false);
    }
  }
}
