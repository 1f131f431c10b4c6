package io.lockstep.source.capture;

import io.lockstep.protocol.ControlMessageCodec;
import io.lockstep.protocol.VersionFloor;
import io.lockstep.source.postgres.ReplicationSlot;
import java.sql.SQLException;
import java.util.concurrent.TimeUnit;

/**
 * Tells a node's peers, now and then, how old a version can still come from it. That lets them drop
 * tombstones. It notes the time, waits for the transactions that were running then to end, and for
 * the stream to pass them.
 */
final class VersionFloorEmitter {
  private static final long INTERVAL_NANOS = TimeUnit.SECONDS.toNanos(2);

  private final Feed feed;
  private final ReplicationSlot slot;
  private final boolean isNode;
  private long nextLook = System.nanoTime();
  private long micros;
  private long xid;
  private long lsn;

  VersionFloorEmitter(Feed feed, ReplicationSlot slot) {
    this.feed = feed;
    this.slot = slot;
    this.isNode = !feed.config().node().isEmpty();
  }

  /** Call between units. */
  void watch(long reached) throws SQLException {
    if (!isNode || System.nanoTime() - nextLook < 0) {
      return;
    }
    nextLook = System.nanoTime() + INTERVAL_NANOS;
    if (lsn != 0 && reached >= lsn) {
      feed.publisher().message(reached, ControlMessageCodec.write(new VersionFloor(micros)));
      xid = 0;
      lsn = 0;
    }
    if (xid == 0) {
      // A writer reads the clock a moment before it gets its xid.
      micros = (slot.clock() - 1_000) * 1_000;
      xid = slot.takeXid();
    }
    if (lsn == 0) {
      lsn = slot.walEndOnceOver(xid);
    }
  }
}
