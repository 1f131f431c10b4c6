package io.lockstep.source.capture;

import static java.util.Objects.requireNonNull;

import io.lockstep.protocol.Floor;
import io.lockstep.source.postgres.Catalog;
import io.lockstep.source.postgres.Spool;
import io.lockstep.source.postgres.Versioning;
import io.lockstep.source.postgres.WalMessage;
import io.lockstep.source.postgres.WalStream;
import io.lockstep.source.publish.SourceOffset;
import io.lockstep.source.publish.TableFormat;
import java.sql.SQLException;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.regex.Pattern;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** Publishes the slot's transactions, with heartbeats and reloads between them, until it fails. */
final class Streamer {
  private static final Logger LOG = LoggerFactory.getLogger(Streamer.class);
  private static final Pattern VERSION = Pattern.compile("[1-9]\\d{0,17}(~[\\w.-]+)*");
  static final String RELOAD_REQUEST = "lockstep.reload";

  private final Feed feed;
  private final Catalog catalog;
  private final SchemaWatch schemas;
  private final Reloads reloads;
  private final Floors floors;
  private final boolean isNode;
  private final Map<Long, WalMessage.Relation> relations = new HashMap<>();
  private final Map<Long, Optional<TableFormat>> formats = new HashMap<>();

  /** The open transaction, or 0. */
  private long xid;

  /** Whether a sink made the open transaction from another node's. */
  private boolean echo;

  /** What this node's trigger has said of the next change. */
  private String version = "";

  /** Every commit before this has been read. */
  private long reached;

  Streamer(Feed feed, Catalog catalog, SchemaWatch schemas, Reloads reloads, Floors floors) {
    this.floors = floors;
    this.isNode = !feed.config().node().isEmpty();
    this.feed = feed;
    this.catalog = catalog;
    this.schemas = schemas;
    this.reloads = reloads;
    this.reached = feed.publisher().position().lsn();
  }

  void stream(WalStream wal, Running running) throws SQLException, InterruptedException {
    LookAhead ahead = new LookAhead(wal, feed.publisher());
    while (!Thread.interrupted()) {
      WalMessage message = ahead.read();
      if (message == null) {
        feed.publisher().flush();
      } else if (message instanceof WalMessage.StreamCommit commit) {
        running.commit(commit, this::accept, (begin, sent) -> copier(ahead, begin, sent));
      } else if (!running.accept(message)) {
        accept(message);
      }
      if (xid == 0) {
        betweenUnits(ahead);
      }
    }
    throw new InterruptedException();
  }

  /** A preview has no versions, so a node sends none. */
  private Spool.Reader copier(
      LookAhead ahead, WalMessage.Begin begin, List<WalMessage.Relation> sent)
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
      TableFormat format = echo ? null : format(change.oid());
      if (format != null) {
        feed.events().change(format, change, version);
      }
      // The trigger's own writes are in the stream if everything is published, but come before its
      // message.
      version = "";
    } else if (message instanceof WalMessage.Begin begin) {
      reach(begin.commitLsn());
      xid = begin.xid();
      echo = false;
      version = "";
      feed.events().begin(begin);
    } else if (message instanceof WalMessage.Commit commit) {
      feed.events().commit(commit);
      xid = 0;
      if (feed.publisher().position().lsn() > reached) {
        feed.publisher().expectSilence();
      }
      reach(commit.endLsn());
    } else if (message instanceof WalMessage.KeepAlive keepAlive && xid == 0) {
      // The server sends one when it has caught up, so nothing is gained by waiting for more.
      feed.publisher().flush();
      reach(keepAlive.lsn());
    } else if (message instanceof WalMessage.Relation relation) {
      relations.put(relation.oid(), relation);
      formats.remove(relation.oid());
    } else if (message instanceof WalMessage.Truncate truncate && !echo) {
      truncate(truncate);
    } else if (message instanceof WalMessage.ReplicatedFrom origin) {
      feed.events().replicatedFrom(origin);
    } else if (message instanceof WalMessage.Emitted note && note.prefix().equals(RELOAD_REQUEST)) {
      requestReload(note.content());
    } else if (message instanceof WalMessage.Emitted note && isNode) {
      echo |= note.prefix().equals(Floor.APPLIED);
      if (note.prefix().equals(Versioning.PREFIX) && VERSION.matcher(note.content()).matches()) {
        version = note.content();
      }
    }
  }

  private void reach(long lsn) throws SQLException {
    reached = Math.max(reached, lsn);
    if (reloads.sendIfReached(reached)) {
      formats.clear();
    }
  }

  private void betweenUnits(LookAhead ahead) throws SQLException {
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
  }

  private void truncate(WalMessage.Truncate truncate) throws SQLException, InterruptedException {
    List<TableFormat> tables = new ArrayList<>();
    for (long oid : truncate.oids()) {
      Optional.ofNullable(format(oid)).ifPresent(tables::add);
    }
    feed.events().truncate(tables, truncate.lsn());
  }

  private void requestReload(String table) throws SQLException {
    List<Long> oids = catalog.family(table);
    if (oids.isEmpty()) {
      LOG.warn(
          "A reload was asked for a table that does not exist. Name it as SQL would, with its schema.");
    }
    for (long oid : oids) {
      feed.roster().withhold(oid, "that was asked for");
      formats.remove(oid);
    }
  }

  private @Nullable TableFormat format(long oid) throws SQLException, InterruptedException {
    Optional<TableFormat> format = formats.get(oid);
    if (format == null) {
      catalog.awaitEnd(xid);
      format =
          Optional.ofNullable(feed.roster().format(requireNonNull(relations.get(oid)), catalog));
      formats.put(oid, format);
    }
    return format.orElse(null);
  }
}
