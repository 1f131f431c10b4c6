package io.lockstep.source.capture;

import static java.util.Objects.requireNonNull;

import io.lockstep.postgres.catalog.MessageSenders;
import io.lockstep.protocol.VersionFloor;
import io.lockstep.source.config.SourceConfig;
import io.lockstep.source.postgres.PublishedTableReader;
import io.lockstep.source.postgres.ReplicationSlot;
import io.lockstep.source.postgres.Spool;
import io.lockstep.source.postgres.VersionTriggerInstaller;
import io.lockstep.source.postgres.WalMessage;
import io.lockstep.source.postgres.WalStream;
import io.lockstep.source.publish.Image;
import io.lockstep.source.publish.SourceOffset;
import io.lockstep.source.publish.TableFormat;
import java.sql.Connection;
import java.sql.SQLException;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.regex.Pattern;
import org.jspecify.annotations.Nullable;

/** Publishes the slot's transactions, with heartbeats and reloads between them, until it fails. */
final class StreamingLoop {
  /** It repeats no group, since a long message would overflow the stack. */
  private static final Pattern VERSION = Pattern.compile("[1-9]\\d{0,17}(~[\\w.~-]*+)?");

  private final Feed feed;
  private final PublishedTableReader catalog;
  private final WalStream wal;
  private final InProgressTransactions inProgress;
  private final WalReadAhead ahead;
  private final SchemaPoller schemas;
  private final TableReloader reloader;
  private final ReloadRequests requests;
  private final TableNotes notes;
  private final ProblemReports problems;
  private final VersionFloorEmitter floors;
  private final boolean isNode;
  private final boolean restartsAfterReloads;
  private final Map<Long, WalMessage.Relation> relations = new HashMap<>();
  private final Map<Long, Optional<TableFormat>> formats = new HashMap<>();

  /** The open transaction, or 0. */
  private long xid;

  /**
   * Whether the open transaction says that a sink made it from another node's. Any role can say so.
   */
  private boolean marked;

  /**
   * Whether this node's trigger has fired for the next change, as it does unless a sink makes that.
   */
  private boolean local;

  /** The version that the trigger gave it. */
  private String version = "";

  /** Every commit before this has been read. */
  private long reached;

  StreamingLoop(
      Feed feed,
      Connection connection,
      WalStream wal,
      InProgressTransactions inProgress,
      TableReloader reloader,
      PublicationUpdater updater,
      TableNotes notes)
      throws SQLException {
    SourceConfig config = feed.config();
    ReplicationSlot slot = new ReplicationSlot(config, connection);
    this.feed = feed;
    this.catalog = new PublishedTableReader(config, connection);
    this.wal = wal;
    this.inProgress = inProgress;
    this.ahead = new WalReadAhead(wal, feed.publisher());
    this.schemas =
        new SchemaPoller(
            feed, catalog, updater, new VersionTriggerInstaller(config, connection), slot);
    this.reloader = reloader;
    this.notes = notes;
    this.requests = new ReloadRequests(feed.captured(), catalog, new MessageSenders(connection));
    this.problems = new ProblemReports(feed.publisher(), schemas, reloader, wal);
    this.floors = new VersionFloorEmitter(feed, slot);
    this.isNode = !config.node().isEmpty();
    this.restartsAfterReloads = slot.missesNewlyPublishedTables();
    this.reached = feed.publisher().position().lsn();
  }

  void stream() throws SQLException, InterruptedException {
    while (!Thread.interrupted()) {
      WalMessage message = ahead.read();
      if (message == null) {
        feed.publisher().flush();
      } else if (reach(startOf(message))) {
        if (message instanceof WalMessage.StreamCommit commit) {
          inProgress.commit(commit, this::accept, this::copier);
        } else if (!inProgress.accept(message)) {
          accept(message);
        }
        if (reach(endOf(message))
            && xid == 0
            && wal.isRestartDue(reached)
            && inProgress.isWorthRestarting()) {
          restartAt(reached);
        }
      }
      if (xid == 0) {
        betweenUnits();
      }
    }
    throw new InterruptedException();
  }

  /** The LSN before which a message shows every commit to have been sent, or 0. */
  private long startOf(WalMessage message) {
    if (message instanceof WalMessage.Begin begin) {
      return begin.commitLsn();
    } else if (message instanceof WalMessage.StreamCommit commit) {
      return commit.begin().commitLsn();
    }
    return message instanceof WalMessage.KeepAlive keepAlive && xid == 0 ? keepAlive.lsn() : 0;
  }

  private static long endOf(WalMessage message) {
    if (message instanceof WalMessage.StreamCommit commit) {
      return commit.commit().endLsn();
    }
    return message instanceof WalMessage.Commit commit ? commit.endLsn() : 0;
  }

  /**
   * Takes the stream up to an LSN, unless that is 0. Returns false if it has gone back to a reload
   * before that.
   */
  private boolean reach(long lsn) throws SQLException, InterruptedException {
    if (lsn == 0) {
      return true;
    }
    reached = Math.max(reached, lsn);
    if (!reloader.sendIfReached(reached)) {
      return true;
    }
    formats.clear();
    problems.send();
    if (restartsAfterReloads) {
      // Every transaction that wrote a table before it was published has ended by the snapshot, so
      // a WAL
      // sender that starts there cannot take the table for unpublished.
      restartAt(reloader.sentAt());
    }
    reloader.prepare();
    return !restartsAfterReloads;
  }

  private void restartAt(long lsn) throws SQLException, InterruptedException {
    feed.publisher().flush();
    inProgress.discard();
    ahead.discard();

    reached = lsn;
    wal.restartAt(lsn);
  }

  /** A preview has no versions, so a node sends none. */
  private Spool.Reader copier(WalMessage.Begin begin, List<WalMessage.Relation> sent)
      throws SQLException, InterruptedException {
    if (isNode) {
      return this::accept;
    }
    Map<Long, WalMessage.Relation> all = new HashMap<>(relations);
    sent.forEach(relation -> all.put(relation.oid(), relation));
    return ahead.during(this::accept, new EarlyCopySender(feed, catalog, begin, all));
  }

  private void accept(WalMessage message) throws SQLException, InterruptedException {
    if (message instanceof WalMessage.RowChange change) {
      change(change);
    } else if (message instanceof WalMessage.Begin begin) {
      xid = begin.xid();
      marked = false;
      local = false;
      version = "";
      feed.events().begin(begin);
    } else if (message instanceof WalMessage.Commit commit) {
      feed.events().commit(commit);
      xid = 0;
      if (feed.publisher().position().lsn() > reached) {
        feed.publisher().expectSilence();
      }
    } else if (message instanceof WalMessage.KeepAlive && xid == 0) {
      // The server sends one when it has caught up, so nothing is gained by waiting for more.
      feed.publisher().flush();
    } else if (message instanceof WalMessage.Relation relation) {
      relations.put(relation.oid(), relation);
      formats.remove(relation.oid());
    } else if (message instanceof WalMessage.Truncate truncate && !isEcho()) {
      truncate(truncate);
    } else if (message instanceof WalMessage.ReplicatedFrom origin) {
      feed.events().replicatedFrom(origin);
    } else if (message instanceof WalMessage.Emitted note) {
      emitted(note);
    }
  }

  private void emitted(WalMessage.Emitted note) throws SQLException {
    if (note.prefix().equals(MessageSenders.RELOAD)) {
      requests.accept(note, xid);
    } else if (note.prefix().equals(TableNotes.PREFIX)) {
      notes.accept(note);
    } else if (isNode && note.prefix().equals(VersionFloor.APPLIED)) {
      marked = true;
    } else if (isNode && note.prefix().equals(VersionTriggerInstaller.PREFIX)) {
      // The trigger's message is the last before its change, so it replaces any that a client sent.
      local = true;
      version = VERSION.matcher(note.content()).matches() ? note.content() : "";
    }
  }

  private boolean isEcho() {
    return marked && !local;
  }

  private void change(WalMessage.RowChange change) throws SQLException, InterruptedException {
    TableFormat format = isEcho() ? null : format(change.oid());
    if (format != null && Image.lacksValues(format, change)) {
      feed.captured()
          .withhold(
              change.oid(),
              "a row entered the publication's row filter without its TOASTed values");
      formats.remove(change.oid());
    } else if (format != null) {
      feed.events().change(format, change, version);
    }
    // The trigger's own writes are in the stream if everything is published, but come before its
    // message.
    local = false;
    version = "";
  }

  private void betweenUnits() throws SQLException {
    if (notes.follow(reached)) {
      formats.clear();
    }
    if (feed.publisher().isHeartbeatDue()) {
      feed.publisher().heartbeat(reached, SourceOffset.Phase.STREAMING, feed.captured().write());
    }
    floors.watch(reached);
    if (!ahead.hasPreviewedPast(reached) && schemas.watch(reached)) {
      formats
          .entrySet()
          .removeIf(
              each -> each.getValue().isPresent() && feed.captured().isWithheld(each.getKey()));
      reloader.prepare();
    }
    problems.sendIfDue();
  }

  private void truncate(WalMessage.Truncate truncate) throws SQLException, InterruptedException {
    List<TableFormat> tables = new ArrayList<>();
    for (long oid : truncate.oids()) {
      Optional.ofNullable(format(oid)).ifPresent(tables::add);
    }
    feed.events().truncate(tables, truncate.lsn());
  }

  private @Nullable TableFormat format(long oid) throws SQLException, InterruptedException {
    Optional<TableFormat> format = formats.get(oid);
    if (format == null) {
      if (!catalog.awaitEnd(xid)) {
        feed.captured().setStrict(true);
      }
      format =
          Optional.ofNullable(feed.captured().format(requireNonNull(relations.get(oid)), catalog));
      formats.put(oid, format);
    }
    return format.orElse(null);
  }
}
