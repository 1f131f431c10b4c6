package io.lockstep.source.speculation;

import static java.util.Objects.requireNonNull;

import io.lockstep.source.capture.WalReader;
import io.lockstep.source.config.SourceConfig;
import io.lockstep.source.publish.Publisher;
import io.lockstep.source.schema.TableFormats;
import io.lockstep.source.wal.WalMessage;
import io.lockstep.source.wal.WalStream;
import java.io.IOException;
import java.sql.SQLException;
import java.util.Collections;
import java.util.HashMap;
import java.util.HashSet;
import java.util.Map;
import java.util.Set;
import org.apache.kafka.connect.errors.ConnectException;
import org.jspecify.annotations.Nullable;

/**
 * Reads a slot that streams transactions in progress. It spools each to disk and sends its rows
 * ahead, and at its commit hands the spool on as an ordinary transaction. The capture thread owns
 * it.
 */
public final class SpeculativeWalReader implements WalReader {
  private static final class Transaction {
    final Spool spool;
    final SpeculationSender sender;
    WalMessage.@Nullable ReplicatedFrom origin;

    Transaction(Spool spool, SpeculationSender sender) {
      this.spool = spool;
      this.sender = sender;
    }
  }

  private final SourceConfig config;
  private final SpeculationPublisher out;
  private final TableFormats formats;
  private final WalReadAhead wal;
  private final boolean sendsEarlyCopies;

  /** The relations as the ordinary stream has them so far. */
  private final Map<Long, WalMessage.Relation> relations = new HashMap<>();

  private final Map<Long, Transaction> byXid = new HashMap<>();
  private @Nullable Transaction current;
  private final long limit;
  private long spooled;

  /**
   * The transactions that an earlier WAL sender had begun to stream. Their speculative messages are
   * not sent twice.
   */
  private final Set<Long> discarded = new HashSet<>();

  /** The transactions that were in progress when a WAL sender restart first fell due. */
  private Set<Long> awaited = Set.of();

  public SpeculativeWalReader(
      SourceConfig config,
      WalStream wal,
      Publisher publisher,
      TableFormats formats,
      boolean sendsEarlyCopies) {
    this.config = config;
    this.out = new SpeculationPublisher(publisher);
    this.formats = formats;
    this.wal = new WalReadAhead(wal, publisher);
    this.sendsEarlyCopies = sendsEarlyCopies;
    this.limit = config.spoolBytes();
  }

  @Override
  public @Nullable WalMessage read() throws SQLException, InterruptedException {
    return wal.read();
  }

  @Override
  public boolean hasSentPast(long lsn) {
    return wal.hasSentPast(lsn);
  }

  @Override
  public void dispatch(WalMessage message, WalMessage.Handler handler)
      throws SQLException, InterruptedException {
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
      } else if (message instanceof WalMessage.StreamCommit commit) {
        commit(commit, each -> passOn(each, handler));
      } else {
        passOn(message, handler);
      }
    } catch (IOException e) {
      throw cannotSpool(e);
    }
  }

  private void passOn(WalMessage message, WalMessage.Handler handler)
      throws SQLException, InterruptedException {
    if (message instanceof WalMessage.Relation relation) {
      relations.put(relation.oid(), relation);
    }
    handler.accept(message);
  }

  private void start(long xid) throws IOException {
    current = byXid.get(xid);
    if (current == null) {
      current =
          new Transaction(
              Spool.open(config.spoolFolder(), xid), new SpeculationSender(out, formats, xid));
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
          "The transactions in progress, with the xids %s, need more than the %s bytes of streaming.spool.max.bytes. Nothing is lost. Raise that, or set streaming=off, and restart the task."
              .formatted(byXid.keySet(), limit));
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
  private void commit(WalMessage.StreamCommit commit, WalMessage.Handler stream)
      throws SQLException, InterruptedException, IOException {
    Transaction transaction = byXid.get(commit.begin().xid());
    if (transaction == null) {
      return;
    }
    stream.accept(commit.begin());
    boolean speculated = transaction.sender.commit(commit.begin());
    if (transaction.origin != null) {
      stream.accept(transaction.origin);
    }
    if (speculated && sendsEarlyCopies) {
      Map<Long, WalMessage.Relation> all = new HashMap<>(relations);
      transaction.sender.relations().forEach(relation -> all.put(relation.oid(), relation));
      transaction.spool.read(
          wal.during(stream, new EarlyCopySender(out, formats, commit.begin(), all)));
    } else {
      transaction.spool.read(stream);
    }
    stream.accept(commit.commit());
    forget(commit.begin().xid(), transaction);
  }

  private void forget(long xid, Transaction transaction) throws IOException {
    spooled -= transaction.spool.size();
    byXid.remove(xid);
    discarded.remove(xid);
    transaction.spool.close();
  }

  /**
   * Whether a restart would free WAL. A slot retains the WAL of open transactions anyway, so this
   * waits for those that were open at the first call.
   */
  @Override
  public boolean isWorthRestarting() {
    if (awaited.isEmpty()) {
      awaited = Set.copyOf(byXid.keySet());
    }
    return Collections.disjoint(awaited, byXid.keySet());
  }

  /** Gives up every transaction, which a new WAL sender will send again. */
  @Override
  public void discard() {
    wal.discard();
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
        "Cannot keep a transaction in progress in %s: %s. Nothing is lost. Make room there, change streaming.spool.dir or set streaming=off, and restart the task."
            .formatted(config.spoolFolder(), e),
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
