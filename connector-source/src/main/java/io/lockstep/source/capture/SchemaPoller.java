package io.lockstep.source.capture;

import io.lockstep.postgres.catalog.PublishableTable;
import io.lockstep.protocol.CommitUnit;
import io.lockstep.protocol.Problem;
import io.lockstep.source.postgres.PublishedTable;
import io.lockstep.source.postgres.PublishedTableReader;
import io.lockstep.source.postgres.ReplicationSlot;
import io.lockstep.source.postgres.SourcePublication;
import io.lockstep.source.postgres.SynchronousStandby;
import io.lockstep.source.postgres.VersionTriggerInstaller;
import java.sql.SQLException;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.TimeUnit;
import java.util.stream.Collectors;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Looks at the catalog from time to time, because DDL is not in the stream and may be followed by
 * no row. What it sees is acted on once the stream has reached the moment at which it looked.
 */
final class SchemaPoller {
  private static final Logger LOG = LoggerFactory.getLogger(SchemaPoller.class);
  private static final long LEAST_INTERVAL_NANOS = TimeUnit.SECONDS.toNanos(2);
  private static final long MOST_INTERVAL_NANOS = TimeUnit.SECONDS.toNanos(30);

  /** Looking takes no more than one part in this many of the time. */
  private static final int DUTY = 40;

  /** The captured tables, at a moment before the WAL passed {@code lsn}. */
  private record Sighting(boolean named, List<PublishedTable> tables, long lsn) {}

  private final Feed feed;
  private final PublishedTableReader catalog;
  private final PublicationUpdater publication;
  private final VersionTriggerInstaller versioning;
  private final ReplicationSlot slot;
  private final Map<Long, PublishedTable> described = new HashMap<>();
  private List<Problem> problems = List.of();
  private @Nullable Sighting sighting;
  private long nextLook = System.nanoTime();

  SchemaPoller(
      Feed feed,
      PublishedTableReader catalog,
      PublicationUpdater publication,
      VersionTriggerInstaller versioning,
      ReplicationSlot slot) {
    this.versioning = versioning;
    this.feed = feed;
    this.catalog = catalog;
    this.publication = publication;
    this.slot = slot;
  }

  /** The tables that the publication does not send, as of the last look. */
  List<Problem> problems() {
    return problems;
  }

  /** Call between units. Says whether the stream has just caught up with the catalog. */
  boolean watch(long reached) throws SQLException {
    if (System.nanoTime() - nextLook >= 0) {
      long started = System.nanoTime();
      look();
      nextLook =
          System.nanoTime()
              + Math.min(
                  MOST_INTERVAL_NANOS,
                  Math.max(LEAST_INTERVAL_NANOS, (System.nanoTime() - started) * DUTY));
    }
    if (sighting == null || reached < sighting.lsn()) {
      return false;
    }
    Sighting then = sighting;
    sighting = null;
    if (!then.tables().stream().allMatch(this::isSettled)
        || !feed.captured().absentFrom(then.tables()).isEmpty()) {
      if (catalog.isRowFilterLocked()) {
        return false;
      }
      act(then.tables(), reached);
    }
    feed.captured().setStrict(then.named());
    if (feed.captured().awaitsReload()) {
      versioning.install(); // A table that is newer than the sighting needs it before its load.
    }
    return true;
  }

  private boolean isSettled(PublishedTable table) {
    return feed.captured().hasSeen(table)
        && (feed.captured().isWithheld(table.oid()) || table.equals(described.get(table.oid())));
  }

  /** The publication is kept safe for the application even while the stream is far behind. */
  private void look() throws SQLException {
    versioning.install();
    if (sighting != null || catalog.isRowFilterLocked()) {
      updatePublication();
      return;
    }
    boolean named = catalog.synchronousStandby() == SynchronousStandby.NAMED;
    sighting = new Sighting(named, published(), slot.walEnd());
  }

  private void updatePublication() throws SQLException {
    SourcePublication.Gaps gaps = publication.update();
    List<Problem> now = new ArrayList<>(gaps.problems());
    for (PublishableTable table : feed.captured().missedAmong(gaps.unlogged())) {
      now.add(
          table.problem(
              "is unlogged, so its rows are not replicated. Run ALTER TABLE "
                  + table.name().sql()
                  + " SET LOGGED, or leave it out with table.exclude.list."));
    }
    Set<Problem> known = new HashSet<>(problems);
    now.stream()
        .filter(problem -> !known.contains(problem))
        .forEach(problem -> LOG.warn("{}", problem.text()));
    problems = now;
  }

  /**
   * Updates the publication, and reads its tables. A partition that is detached between the two
   * would look dropped, so a table counts as absent only if it is so twice on end.
   */
  private List<PublishedTable> published() throws SQLException {
    List<CapturedTable> absent = List.of();
    while (true) {
      updatePublication();
      List<PublishedTable> tables = catalog.tables();
      List<CapturedTable> before = absent;
      absent = feed.captured().absentFrom(tables);
      if (before.containsAll(absent)) {
        return tables;
      }
    }
  }

  private void act(List<PublishedTable> then, long reached) throws SQLException {
    // The roster may know a later catalog than the sighting, so it is given the present one.
    List<PublishedTable> now = catalog.tables();
    feed.captured().reviewAll(now);
    Set<Long> presentThen = then.stream().map(PublishedTable::oid).collect(Collectors.toSet());
    for (CapturedTable member : feed.captured().absentFrom(now)) {
      if (!presentThen.contains(member.oid)) {
        feed.captured().leave(member);
      }
    }
    feed.captured().prune(catalog);
    Set<PublishedTable> settled = new HashSet<>(then);
    List<PublishedTable> changed =
        now.stream()
            .filter(
                table ->
                    settled.contains(table)
                        && !feed.captured().isWithheld(table.oid())
                        && !table.equals(described.get(table.oid())))
            .toList();
    for (List<PublishedTable> group : TableGroups.of(changed)) {
      feed.publisher().begin(CommitUnit.Kind.HEARTBEAT, reached);
      for (PublishedTable table : group) {
        described.put(table.oid(), table);
        feed.publisher().describe(feed.captured().format(table, catalog));
      }
      feed.publisher().end();
    }
    described.keySet().retainAll(presentThen);
  }
}
