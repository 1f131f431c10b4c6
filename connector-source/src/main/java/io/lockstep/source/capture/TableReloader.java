package io.lockstep.source.capture;

import io.lockstep.postgres.jdbc.SqlErrors;
import io.lockstep.postgres.snapshot.ExportedSnapshot;
import io.lockstep.protocol.CommitUnit;
import io.lockstep.protocol.Lsn;
import io.lockstep.protocol.Problem;
import io.lockstep.source.postgres.PublishedTable;
import io.lockstep.source.postgres.PublishedTableReader;
import io.lockstep.source.postgres.ReplicationSlot;
import io.lockstep.source.postgres.TableReader;
import io.lockstep.source.publish.TableFormat;
import java.sql.SQLException;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Collections;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.stream.Collectors;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Replaces tables' rows while the stream runs. It takes a snapshot at a position ahead of the
 * stream; once the stream is there, the copy goes out as one unit.
 */
final class TableReloader implements AutoCloseable {
  private static final Logger LOG = LoggerFactory.getLogger(TableReloader.class);
  private static final Duration LOCK_PATIENCE = Duration.ofSeconds(1);

  /**
   * For how long a transaction is waited for at first. It bounds how long a slot outlives a worker
   * that was killed.
   */
  private static final Duration LEAST_PATIENCE = Duration.ofSeconds(30);

  private static final Duration MOST_PATIENCE = Duration.ofHours(1);
  private static final Duration RETRY_PAUSE = Duration.ofSeconds(3);

  private final Feed feed;
  private final CapturedTables captured;
  private final ReplicationSlot slot;
  private @Nullable PendingSnapshot pending;
  private @Nullable ExportedSnapshot snapshot;
  private List<PublishedTable> tables = List.of();
  private List<CapturedTable> departed = List.of();
  private Duration patience = LEAST_PATIENCE;
  private long nextTry = System.nanoTime();
  private String delay = "";

  /** How far the stream has come, and how far it can go without passing the pending snapshot. */
  private long passed;

  private long limit;
  private long sentAt;

  TableReloader(Feed feed, ReplicationSlot slot) {
    this.feed = feed;
    this.captured = feed.captured();
    this.slot = slot;
  }

  /** The tables that await a reload, and what that is waiting for. */
  List<Problem> problems() {
    return captured.problems(delay.isEmpty() ? ". It needs nobody's help." : ", which " + delay);
  }

  /** Begins to take a snapshot, if one is needed. */
  void prepare() {
    if (pending == null && captured.awaitsReload() && System.nanoTime() - nextTry >= 0) {
      pending = new PendingSnapshot(feed.config(), patience);
      pending.start();
    }
  }

  /**
   * Call before the stream goes up to an LSN. Sends the reload if every commit before its snapshot
   * has been read, and says whether it did.
   */
  boolean sendIfReached(long lsn) throws SQLException, InterruptedException {
    if (pending != null && snapshot == null) {
      awaitUnlessBlocked(pending, lsn);
    }
    passed = lsn;
    if (snapshot == null || lsn < snapshot.lsn()) {
      return false;
    }
    send(snapshot);
    close();
    return true;
  }

  /**
   * The stream must not pass the snapshot unawares, so it goes on only while that is known to lie
   * ahead.
   */
  private void awaitUnlessBlocked(PendingSnapshot taking, long lsn)
      throws SQLException, InterruptedException {
    while (!taking.isDone()) {
      if (lsn < limit) {
        return;
      }
      long end = slot.walEnd();
      List<Integer> blockers = taking.blockers(slot);
      if (blockers.isEmpty()) {
        feed.publisher().flush();
        Thread.sleep(2);
      } else {
        limit = end + 1;
        delay =
            "waits for "
                + (blockers.contains(0)
                    ? "a prepared transaction"
                    : "the transaction of backend " + blockers.get(0))
                + " on the source. End that transaction.";
        return;
      }
    }
    try {
      snapshot = taking.get();
      choose(snapshot);
      patience = LEAST_PATIENCE;
      delay = "";
    } catch (SQLException e) {
      putOff(e);
    }
  }

  private void putOff(SQLException e) throws SQLException {
    String state = SqlErrors.state(e);
    if (!CaptureThread.mayPass(e)) {
      throw e;
    }
    if (snapshot == null && state.equals("55P03")) {
      patience = Collections.min(List.of(patience.multipliedBy(2), MOST_PATIENCE));
    } else {
      delay =
          "was put off: "
              + e.getMessage()
              + (state.startsWith("53")
                  ? ". It needs a free replication slot, WAL sender and connection: free one, or raise max_replication_slots, max_wal_senders or max_connections."
                  : ". It is tried again, and needs the tables unlocked for a moment.");
      nextTry = System.nanoTime() + RETRY_PAUSE.toNanos();
      LOG.warn("A reload {}", delay);
    }
    close();
  }

  /**
   * Picks the tables and locks them. Every table that has another name or parent is among them, so
   * that a sink sees all renames together, and can take a table whose name goes to another for
   * dropped.
   */
  private void choose(ExportedSnapshot taken) throws SQLException {
    if (taken.lsn() <= passed) {
      throw new SQLException("the stream had passed its snapshot", "40001");
    }
    taken.setLockTimeout(LOCK_PATIENCE);
    List<PublishedTable> all = new TableReader(feed.config(), taken).catalog().tables();
    List<PublishedTable> loadable =
        all.stream().filter(table -> captured.whyNotReloadable(table).isEmpty()).toList();
    Set<PublishedTable> chosen =
        new HashSet<>(
            TableGroups.of(
                    loadable.stream()
                        .filter(
                            table ->
                                captured
                                    .member(table.oid())
                                    .filter(CapturedTable::awaitsReload)
                                    .isPresent())
                        .toList())
                .get(0));
    loadable.stream()
        .filter(
            table ->
                captured.member(table.oid()).filter(member -> member.isMovedIn(table)).isPresent())
        .forEach(chosen::add);
    // A partition that is not known yet would be taken to have been followed from its first row.
    Set<Long> roots =
        chosen.stream()
            .map(PublishedTable::root)
            .filter(root -> root != 0)
            .collect(Collectors.toSet());
    tables =
        loadable.stream()
            .filter(
                table ->
                    chosen.contains(table)
                        || (roots.contains(table.root()) && !captured.has(table.oid())))
            .toList();
    departed =
        captured.absentFrom(all).stream()
            .filter(member -> member.awaitsReload() || member.root != 0 || member.child)
            .toList();
    for (PublishedTable table : tables) {
      new TableReader(feed.config(), taken).lock(table);
    }
  }

  private void send(ExportedSnapshot taken) throws SQLException {
    long at = taken.lsn();
    PublishedTableReader catalog = new TableReader(feed.config(), taken).catalog();
    List<Long> emptied = emptied(catalog);
    departed.forEach(captured::forget);
    tables.forEach(captured::admitForReload);
    feed.publisher().begin(CommitUnit.Kind.RELOAD, at);
    Map<PublishedTable, TableFormat> formats = InitialLoad.announce(feed, tables, catalog);
    emptied.forEach(feed.publisher()::load);
    feed.events().beginSnapshot();
    for (Map.Entry<PublishedTable, TableFormat> table : formats.entrySet()) {
      new TableReader(feed.config(), taken)
          .copy(table.getKey(), row -> feed.events().read(table.getValue(), at, row));
    }
    feed.publisher().end();
    sentAt = at;
    LOG.info(
        "Reloaded {} as of {}", tables.stream().map(PublishedTable::name).toList(), Lsn.format(at));
  }

  /**
   * The shapes of the partitions and children whose rows no longer show in their parent under that
   * name.
   */
  private List<Long> emptied(PublishedTableReader catalog) throws SQLException {
    List<CapturedTable> former = new ArrayList<>();
    for (CapturedTable member : departed) {
      if (member.root != 0
          ? catalog.hasLeft(member.oid, member.root)
          : member.child && !catalog.inherits(member.oid)) {
        former.add(member);
      }
    }
    tables.forEach(
        table ->
            captured.member(table.oid()).filter(member -> member.root != 0).ifPresent(former::add));
    Set<Integer> taken =
        tables.stream().map(table -> table.name().hashCode()).collect(Collectors.toSet());
    List<Long> shapes = new ArrayList<>();
    for (CapturedTable member : former) {
      if (member.shapeId != 0 && !taken.contains(member.name)) {
        shapes.add(member.shapeId);
      }
      if (member.otherShapeId != 0
          && member.otherName != member.name
          && !taken.contains(member.otherName)
          && departed.contains(member)) {
        shapes.add(member.otherShapeId);
      }
    }
    return shapes;
  }

  /** The position of the last reload's snapshot. */
  long sentAt() {
    return sentAt;
  }

  @Override
  public void close() {
    if (pending != null) {
      pending.close();
    }
    pending = null;
    snapshot = null;
    limit = 0;
  }
}
