package io.lockstep.source.capture;

import static java.util.Objects.requireNonNull;

import io.lockstep.source.postgres.PublishedTableReader;
import io.lockstep.source.postgres.Spool;
import io.lockstep.source.postgres.WalMessage;
import java.io.IOException;
import java.sql.SQLException;
import java.util.Collections;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import org.apache.kafka.connect.errors.ConnectException;
import org.jspecify.annotations.Nullable;

/**
 * The transactions that the server streams before they have ended: a spool and a forecast for each.
 */
final class InProgressTransactions implements AutoCloseable {
  private static final class Transaction {
    final Spool spool;
    final SpeculationSender sender;
    WalMessage.@Nullable ReplicatedFrom origin;

    Transaction(Spool spool, SpeculationSender sender) {
      this.spool = spool;
      this.sender = sender;
    }
  }

  /** Says what reads the ordinary copy of a transaction that the sink was told to commit. */
  interface Copier {
    Spool.Reader of(WalMessage.Begin speculated, List<WalMessage.Relation> relations)
        throws SQLException, InterruptedException;
  }

  private final Feed feed;
  private final PublishedTableReader catalog;
  private final Map<Long, Transaction> byXid = new HashMap<>();
  private @Nullable Transaction current;
  private final long limit;
  private long spooled;

  /**
   * The transactions that an earlier WAL sender had begun to stream. Their hints are not sent
   * twice.
   */
  private final Set<Long> discarded = new HashSet<>();

  /** Those that were in progress when a restart was first wanted. */
  private Set<Long> awaited = Set.of();

  InProgressTransactions(Feed feed, PublishedTableReader catalog) {
    this.feed = feed;
    this.catalog = catalog;
    this.limit = feed.config().spoolBytes();
  }

  /** Takes a message if it is about a transaction in progress, and says whether it was. */
  boolean accept(WalMessage message) throws SQLException {
    try {
      if (message instanceof WalMessage.Streamed change) {
        add(requireNonNull(current), change);
      } else if (message instanceof WalMessage.StreamStart start) {
        start(start.xid());
      } else if (message instanceof WalMessage.StreamStop) {
        current = null;
      } else if (message instanceof WalMessage.StreamAbort abort) {
        abort(abort);
      } else if (current != null && message instanceof WalMessage.ReplicatedFrom origin) {
        current.origin = origin;
      } else {
        return false;
      }
      return true;
    } catch (IOException e) {
      throw cannotSpool(e);
    }
  }

  private void start(long xid) throws IOException {
    current = byXid.get(xid);
    if (current == null) {
      current =
          new Transaction(
              new Spool(feed.config().spoolFolder(), xid),
              new SpeculationSender(feed, catalog, xid));
      byXid.put(xid, current);
      if (discarded.contains(xid)) {
        current.sender.giveUp();
      }
    }
  }

  private void add(Transaction transaction, WalMessage.Streamed change)
      throws IOException, SQLException {
    spooled -= transaction.spool.size();
    transaction.spool.add(change);
    spooled += transaction.spool.size();
    if (spooled > limit) {
      throw new ConnectException(
          "The transactions in progress, with the xids "
              + byXid.keySet()
              + ", need more than the "
              + limit
              + " bytes of streaming.spool.max.bytes. Nothing is lost. Raise that, or set streaming=off, and restart the task.");
    }
    transaction.sender.add(change, transaction.spool.depth());
  }

  private void abort(WalMessage.StreamAbort abort) throws IOException {
    Transaction transaction = byXid.get(abort.xid());
    if (transaction != null && abort.subXid() == abort.xid()) {
      transaction.sender.giveUp();
      forget(abort.xid(), transaction);
    } else if (transaction != null) {
      spooled -= transaction.spool.size();
      transaction.spool.rollBack(abort.subXid());
      spooled += transaction.spool.size();
      transaction.sender.rollBack(transaction.spool.depth());
    }
  }

  /**
   * Tells the sink of a commit, and then gives {@code stream} the messages of an ordinary
   * transaction.
   */
  void commit(WalMessage.StreamCommit commit, Spool.Reader stream, Copier copier)
      throws SQLException, InterruptedException {
    Transaction transaction = byXid.get(commit.begin().xid());
    if (transaction == null) {
      return;
    }
    try {
      stream.accept(commit.begin());
      boolean speculated = transaction.sender.commit(commit.begin());
      if (transaction.origin != null) {
        stream.accept(transaction.origin);
      }
      transaction.spool.read(
          speculated ? copier.of(commit.begin(), transaction.sender.relations()) : stream);
      stream.accept(commit.commit());
      forget(commit.begin().xid(), transaction);
    } catch (IOException e) {
      throw cannotSpool(e);
    }
  }

  private void forget(long xid, Transaction transaction) throws IOException {
    spooled -= transaction.spool.size();
    byXid.remove(xid);
    discarded.remove(xid);
    transaction.spool.close();
  }

  /**
   * Whether a restart would free WAL. A slot keeps that of its transactions in progress anyway, so
   * those are waited for once.
   */
  boolean isWorthRestarting() {
    if (awaited.isEmpty()) {
      awaited = Set.copyOf(byXid.keySet());
    }
    return Collections.disjoint(awaited, byXid.keySet());
  }

  /** Gives up every transaction, which a new WAL sender will send again. */
  void discard() {
    byXid.values().forEach(transaction -> transaction.sender.giveUp());
    discarded.addAll(byXid.keySet());
    close();
    byXid.clear();
    current = null;
    spooled = 0;
    awaited = Set.of();
  }

  private ConnectException cannotSpool(IOException e) {
    return new ConnectException(
        "Cannot keep a transaction in progress in "
            + feed.config().spoolFolder()
            + ": "
            + e
            + ". Nothing is lost. Make room there, change streaming.spool.dir or set streaming=off, and restart the task.",
        e);
  }

  @Override
  public void close() {
    try {
      for (Transaction transaction : byXid.values()) {
        transaction.spool.close();
      }
    } catch (IOException e) {
      throw cannotSpool(e);
    }
  }
}
