package io.lockstep.source.capture;

import static java.util.Objects.requireNonNull;

import io.lockstep.protocol.Floor;
import io.lockstep.source.config.SourceConfig;
import io.lockstep.source.postgres.Catalog;
import io.lockstep.source.postgres.MessageSenders;
import io.lockstep.source.postgres.Slots;
import io.lockstep.source.postgres.Spool;
import io.lockstep.source.postgres.Versioning;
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
final class Streamer {
  /** It repeats no group, since a long message would overflow the stack. */
  private static final Pattern VERSION = Pattern.compile("[1-9]\\d{0,17}(~[\\w.~-]*+)?");

  private final Feed feed;
  private final Catalog catalog;
  private final WalStream wal;
  private final Running running;
  private final LookAhead ahead;
  private final SchemaWatch schemas;
  private final Reloads reloads;
  private final ReloadRequests requests;
  private final TableNotes notes;
  private final ProblemReports problems;
  private final Floors floors;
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

  Streamer(
      Feed feed,
      Connection connection,
      WalStream wal,
      Running running,
      Reloads reloads,
      PublicationKeeper keeper,
      TableNotes notes)
      throws SQLException {
    SourceConfig config = feed.config();
    Slots slots = new Slots(config, connection);
    this.feed = feed;
    this.catalog = new Catalog(config, connection);
    this.wal = wal;
    this.running = running;
    this.ahead = new LookAhead(wal, feed.publisher());
    this.schemas =
        new SchemaWatch(feed, catalog, keeper, new Versioning(config, connection), slots);
    this.reloads = reloads;
    this.notes = notes;
    this.requests = new ReloadRequests(feed.roster(), catalog, new MessageSenders(connection));
    this.problems = new ProblemReports(feed.publisher(), schemas, reloads, wal);
    this.floors = new Floors(feed, slots);
    this.isNode = !config.node().isEmpty();
    this.restartsAfterReloads = slots.missesNewlyPublishedTables();
    this.reached = feed.publisher().position().lsn();
  }

  void stream() throws SQLException, InterruptedException {
    while (!Thread.interrupted()) {
      WalMessage message = ahead.read();
      if (message == null) {
        feed.publisher().flush();
      } else if (reach(startOf(message))) {
        if (message instanceof WalMessage.StreamCommit commit) {
          running.commit(commit, this::accept, this::copier);
        } else if (!running.accept(message)) {
          accept(message);
        }
        if (reach(endOf(message))
            && xid == 0
            && wal.isRestartDue(reached)
            && running.isWorthRestarting()) {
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
    if (!reloads.sendIfReached(reached)) {
      return true;
    }
    formats.clear();
    problems.send();
    if (restartsAfterReloads) {
      // Every transaction that wrote a table before it was published has ended by the snapshot, so
      // a WAL
      // sender that starts there cannot take the table for unpublished.
      restartAt(reloads.sentAt());
    }
    reloads.prepare();
    return !restartsAfterReloads;
  }

  private void restartAt(long lsn) throws SQLException, InterruptedException {
    feed.publisher().flush();
    running.discard();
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
    return ahead.during(this::accept, new Previewer(feed, catalog, begin, all));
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
    } else if (isNode && note.prefix().equals(Floor.APPLIED)) {
      marked = true;
    } else if (isNode && note.prefix().equals(Versioning.PREFIX)) {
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
      feed.roster()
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
      feed.publisher().heartbeat(reached, SourceOffset.Phase.STREAMING, feed.roster().write());
    }
    floors.watch(reached);
    if (!ahead.hasPreviewedPast(reached) && schemas.watch(reached)) {
      formats
          .entrySet()
          .removeIf(each -> each.getValue().isPresent() && feed.roster().isWithheld(each.getKey()));
      reloads.prepare();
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
        feed.roster().setStrict(true);
      }
      format =
          Optional.ofNullable(feed.roster().format(requireNonNull(relations.get(oid)), catalog));
      formats.put(oid, format);
    }
    return format.orElse(null);
  }
}
