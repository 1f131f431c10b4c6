package io.lockstep.source.capture;

import io.lockstep.protocol.Problem;
import io.lockstep.protocol.Unit;
import io.lockstep.source.postgres.Candidate;
import io.lockstep.source.postgres.Catalog;
import io.lockstep.source.postgres.CatalogTable;
import io.lockstep.source.postgres.Publication;
import io.lockstep.source.postgres.Slots;
import io.lockstep.source.postgres.SynchronousStandby;
import io.lockstep.source.postgres.Versioning;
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
final class SchemaWatch {
  private static final Logger LOG = LoggerFactory.getLogger(SchemaWatch.class);
  private static final long LEAST_INTERVAL_NANOS = TimeUnit.SECONDS.toNanos(2);
  private static final long MOST_INTERVAL_NANOS = TimeUnit.SECONDS.toNanos(30);

  /** Looking takes no more than one part in this many of the time. */
  private static final int DUTY = 40;

  /** The captured tables, at a moment before the WAL passed {@code lsn}. */
  private record Sighting(boolean named, List<CatalogTable> tables, long lsn) {}

  private final Feed feed;
  private final Catalog catalog;
  private final PublicationKeeper publication;
  private final Versioning versioning;
  private final Slots slots;
  private final Map<Long, CatalogTable> described = new HashMap<>();
  private List<Problem> problems = List.of();
  private @Nullable Sighting sighting;
  private long nextLook = System.nanoTime();

  SchemaWatch(
      Feed feed,
      Catalog catalog,
      PublicationKeeper publication,
      Versioning versioning,
      Slots slots) {
    this.versioning = versioning;
    this.feed = feed;
    this.catalog = catalog;
    this.publication = publication;
    this.slots = slots;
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
        || !feed.roster().absentFrom(then.tables()).isEmpty()) {
      if (catalog.isRowFilterLocked()) {
        return false;
      }
      act(then.tables(), reached);
    }
    feed.roster().setStrict(then.named());
    if (feed.roster().awaitsReload()) {
      versioning.install(); // A table that is newer than the sighting needs it before its load.
    }
    return true;
  }

  private boolean isSettled(CatalogTable table) {
    return feed.roster().hasSeen(table)
        && (feed.roster().isWithheld(table.oid()) || table.equals(described.get(table.oid())));
  }

  /** The publication is kept safe for the application even while the stream is far behind. */
  private void look() throws SQLException {
    versioning.install();
    if (sighting != null || catalog.isRowFilterLocked()) {
      updatePublication();
      return;
    }
    boolean named = catalog.synchronousStandby() == SynchronousStandby.NAMED;
    sighting = new Sighting(named, published(), slots.walEnd());
  }

  private void updatePublication() throws SQLException {
    Publication.Gaps gaps = publication.update();
    List<Problem> now = new ArrayList<>(gaps.problems());
    for (Candidate table : feed.roster().missedAmong(gaps.unlogged())) {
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
  private List<CatalogTable> published() throws SQLException {
    List<Member> absent = List.of();
    while (true) {
      updatePublication();
      List<CatalogTable> tables = catalog.tables();
      List<Member> before = absent;
      absent = feed.roster().absentFrom(tables);
      if (before.containsAll(absent)) {
        return tables;
      }
    }
  }

  private void act(List<CatalogTable> then, long reached) throws SQLException {
    // The roster may know a later catalog than the sighting, so it is given the present one.
    List<CatalogTable> now = catalog.tables();
    feed.roster().reviewAll(now);
    Set<Long> presentThen = then.stream().map(CatalogTable::oid).collect(Collectors.toSet());
    for (Member member : feed.roster().absentFrom(now)) {
      if (!presentThen.contains(member.oid)) {
        feed.roster().leave(member);
      }
    }
    feed.roster().prune(catalog);
    Set<CatalogTable> settled = new HashSet<>(then);
    List<CatalogTable> changed =
        now.stream()
            .filter(
                table ->
                    settled.contains(table)
                        && !feed.roster().isWithheld(table.oid())
                        && !table.equals(described.get(table.oid())))
            .toList();
    for (List<CatalogTable> group : TableGroups.of(changed)) {
      feed.publisher().begin(Unit.Kind.HEARTBEAT, reached);
      for (CatalogTable table : group) {
        described.put(table.oid(), table);
        feed.publisher().describe(feed.roster().format(table, catalog));
      }
      feed.publisher().end();
    }
    described.keySet().retainAll(presentThen);
  }
}
