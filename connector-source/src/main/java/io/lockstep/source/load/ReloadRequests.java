package io.lockstep.source.load;

import io.lockstep.postgres.catalog.MessageSenders;
import io.lockstep.source.catalog.PublishedTableReader;
import io.lockstep.source.schema.CapturedTables;
import io.lockstep.source.time.Clock;
import io.lockstep.source.wal.WalMessage;
import java.sql.SQLException;
import java.time.Duration;
import java.util.List;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Takes the logical messages that ask for a reload, if they are from a role that may act for the
 * connector.
 */
public final class ReloadRequests {
  private static final Logger LOG = LoggerFactory.getLogger(ReloadRequests.class);
  private static final Duration REFUSAL = Duration.ofSeconds(1);

  private final CapturedTables captured;
  private final PublishedTableReader catalog;
  private final MessageSenders senders;

  /**
   * The last transaction that was refused, and until when, so that many messages cost few queries.
   */
  private long refused = -1;

  private final Clock.Timer refusal;

  public ReloadRequests(
      CapturedTables captured, PublishedTableReader catalog, MessageSenders senders, Clock clock) {
    this.refusal = clock.timer();
    this.captured = captured;
    this.catalog = catalog;
    this.senders = senders;
  }

  /** Marks a table for reload if the sender is trusted. {@code xid} is 0 outside a transaction. */
  public void accept(WalMessage.Emitted request, long xid) throws SQLException {
    if (xid == refused && !refusal.isDue()) {
      return;
    }
    if (!senders.trusts(xid)) {
      refused = xid;
      if (refusal.isDue()) {
        refusal.restart(REFUSAL);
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
