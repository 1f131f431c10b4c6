package io.lockstep.source.capture;

import static java.util.Objects.requireNonNullElse;

import io.lockstep.protocol.Lsn;
import io.lockstep.protocol.Unit;
import io.lockstep.source.postgres.Catalog;
import io.lockstep.source.postgres.CatalogTable;
import io.lockstep.source.postgres.Snapshot;
import io.lockstep.source.publish.TableFormat;
import java.sql.SQLException;
import java.time.Duration;
import java.util.Collections;
import java.util.List;
import java.util.Set;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Replaces the rows of withheld tables while the stream runs. It takes a snapshot at a position
 * ahead of the stream; once the stream is there, the copy goes out as one unit.
 */
final class Reloads implements AutoCloseable {
  private static final Logger LOG = LoggerFactory.getLogger(Reloads.class);
  private static final Duration LEAST_PATIENCE = Duration.ofSeconds(1);
  private static final Duration MOST_PATIENCE = Duration.ofSeconds(30);

  private final Feed feed;
  private final Roster roster;
  private @Nullable Snapshot snapshot;
  private List<CatalogTable> tables = List.of();
  private List<Member> departed = List.of();
  private Duration patience = LEAST_PATIENCE;
  private long nextTry = System.nanoTime();

  Reloads(Feed feed) {
    this.feed = feed;
    this.roster = feed.roster();
  }

  /**
   * Takes a snapshot if one is needed. The stream must not pass the snapshot unawares, so it stands
   * still meanwhile; if a long transaction is in the way, the stream goes on and this is put off.
   */
  void prepare() throws SQLException {
    if (snapshot != null || !roster.awaitsReload() || System.nanoTime() - nextTry < 0) {
      return;
    }
    feed.publisher().flush();
    try {
      snapshot = Snapshot.ofTemporarySlot(feed.sessions(), feed.config(), patience);
      List<CatalogTable> all = snapshot.catalog().tables();
      tables = all.stream().filter(table -> roster.isWithheld(table.oid())).toList();
      departed = roster.absentFrom(all).stream().filter(member -> member.withheld).toList();
      snapshot.hold(tables);
      patience = LEAST_PATIENCE;
    } catch (SQLException e) {
      if (!Set.of("55P03", "53400", "40001", "40P01")
          .contains(requireNonNullElse(e.getSQLState(), ""))) {
        throw e;
      }
      close();
      LOG.warn(
          "A reload is put off. It needs a free replication slot, and the transactions in progress to end: {}",
          e.getMessage());
      nextTry = System.nanoTime() + patience.multipliedBy(4).toNanos();
      patience = Collections.min(List.of(patience.multipliedBy(2), MOST_PATIENCE));
    }
  }

  /** Sends the reload if every commit before its snapshot has been read. Says whether it did. */
  boolean sendIfReached(long lsn) throws SQLException {
    if (snapshot == null || lsn < snapshot.lsn()) {
      return false;
    }
    long at = snapshot.lsn();
    Catalog catalog = snapshot.catalog();
    List<Member> former =
        Stream.concat(departed.stream(), roster.renamedAmong(tables).stream()).toList();
    tables.forEach(roster::admit);
    feed.publisher().begin(Unit.Kind.RELOAD, at);
    List<TableFormat> formats = InitialLoad.announce(feed, tables, catalog);
    for (Member member : former) {
      // A partition that was dropped, detached or renamed no longer has rows under its old name.
      boolean replaced = tables.stream().anyMatch(table -> table.name().hashCode() == member.name);
      if (member.root != 0
          && member.shapeId != 0
          && !replaced
          && (!departed.contains(member) || catalog.hasLeft(member.oid, member.root))) {
        feed.publisher().load(member.shapeId);
      }
    }
    departed.forEach(roster::forget);
    feed.events().beginSnapshot();
    for (int i = 0; i < tables.size(); i++) {
      TableFormat format = formats.get(i);
      snapshot.copy(tables.get(i), row -> feed.events().read(format, at, row));
    }
    feed.publisher().end();
    LOG.info(
        "Reloaded {} as of {}", tables.stream().map(CatalogTable::name).toList(), Lsn.format(at));
    close();
    return true;
  }

  @Override
  public void close() throws SQLException {
    if (snapshot != null) {
      snapshot.close();
      snapshot = null;
    }
  }
}
