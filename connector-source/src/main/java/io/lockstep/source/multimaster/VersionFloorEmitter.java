package io.lockstep.source.multimaster;

import io.lockstep.postgres.jdbc.Sql;
import io.lockstep.protocol.ControlMessageCodec;
import io.lockstep.protocol.Lsn;
import io.lockstep.protocol.VersionFloor;
import io.lockstep.source.publish.Publisher;
import io.lockstep.source.time.Clock;
import io.lockstep.source.wal.SourceServer;
import java.sql.SQLException;
import java.time.Duration;

/**
 * Periodically sends a version floor: the oldest row version that this node can still send. Peers
 * may drop tombstones older than that. It notes the time, waits for the transactions that were
 * running then to end, and for the stream to pass them.
 */
final class VersionFloorEmitter {
  private static final Duration INTERVAL = Duration.ofSeconds(2);

  /**
   * A position after the end of every transaction before an xid; or 0, if one of them is still
   * running.
   */
  private static final String WAL_END_ONCE_OVER =
      "SELECT CASE WHEN pg_snapshot_xmin(pg_current_snapshot())::text::bigint > ? THEN pg_current_wal_insert_lsn() ELSE '0/0' END";

  private final SourceServer server;
  private final Clock.Timer timer;
  private long micros;
  private long xid;
  private long lsn;

  VersionFloorEmitter(SourceServer server, Clock clock) {
    this.server = server;
    this.timer = clock.timer();
  }

  /** Call between units. */
  void watch(Publisher publisher, long reached) throws SQLException {
    if (!timer.isDue()) {
      return;
    }
    timer.restart(INTERVAL);
    if (lsn != 0 && reached >= lsn) {
      publisher.message(reached, ControlMessageCodec.write(new VersionFloor(micros)));
      xid = 0;
      lsn = 0;
    }
    if (xid == 0) {
      // Go back a second, as a writer reads the clock a moment before it gets its xid.
      micros = (server.clock() - 1_000) * 1_000;
      xid = Sql.number(server.connection(), "SELECT pg_current_xact_id()");
    }
    if (lsn == 0) {
      lsn = Lsn.parse(Sql.text(server.connection(), WAL_END_ONCE_OVER, xid));
    }
  }
}
