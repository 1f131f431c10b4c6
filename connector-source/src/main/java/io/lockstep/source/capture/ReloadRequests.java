package io.lockstep.source.capture;

import io.lockstep.postgres.catalog.MessageSenders;
import io.lockstep.source.postgres.PublishedTableReader;
import io.lockstep.source.postgres.WalMessage;
import java.sql.SQLException;
import java.util.List;
import java.util.concurrent.TimeUnit;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Takes the logical messages that ask for a reload, if they are from a role that may act for the
 * connector.
 */
final class ReloadRequests {
  private static final Logger LOG = LoggerFactory.getLogger(ReloadRequests.class);
  private static final long VERDICT_NANOS = TimeUnit.SECONDS.toNanos(1);

  private final CapturedTables captured;
  private final PublishedTableReader catalog;
  private final MessageSenders senders;

  /**
   * The last transaction that was refused, and until when, so that many messages cost few queries.
   */
  private long refused = -1;

  private long refusedUntil = System.nanoTime();

  ReloadRequests(CapturedTables captured, PublishedTableReader catalog, MessageSenders senders) {
    this.captured = captured;
    this.catalog = catalog;
    this.senders = senders;
  }

  /** Takes a request of a transaction, or of none if {@code xid} is 0. */
  void accept(WalMessage.Emitted request, long xid) throws SQLException {
    if (xid == refused && System.nanoTime() - refusedUntil < 0) {
      return;
    }
    if (!senders.trusts(xid)) {
      refused = xid;
      if (System.nanoTime() - refusedUntil >= 0) {
        refusedUntil = System.nanoTime() + VERDICT_NANOS;
        LOG.warn(
            "Ignoring a request for a reload in transaction {}, since any role could have sent it. Use lockstep reload, or revoke EXECUTE on pg_logical_emit_message from PUBLIC.",
            xid);
      }
      return;
    }
    List<Long> oids = catalog.named(request.bytes());
    if (oids.isEmpty()) {
      LOG.warn(
          "A reload was asked for a table that does not exist. Name it as SQL would, with its schema.");
    }
    oids.forEach(captured::request);
  }
}
