package io.lockstep.source.capture;

import io.lockstep.protocol.Unit;
import io.lockstep.source.postgres.Catalog;
import io.lockstep.source.postgres.CatalogTable;
import io.lockstep.source.postgres.Publication;
import io.lockstep.source.postgres.Slots;
import io.lockstep.source.postgres.Versioning;
import java.sql.SQLException;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.TimeUnit;
import java.util.stream.Collectors;
import org.jspecify.annotations.Nullable;

/**
 * Looks at the catalog from time to time, because DDL is not in the stream and may be followed by
 * no row. What it sees is acted on once the stream has reached the moment at which it looked.
 */
final class SchemaWatch {
  private static final long LEAST_INTERVAL_NANOS = TimeUnit.SECONDS.toNanos(2);

  private static final long MOST_INTERVAL_NANOS = TimeUnit.SECONDS.toNanos(30);

  /** Looking takes no more than one part in this many of the time. */
  private static final int DUTY = 40;

  /** The captured tables, at a moment before the WAL passed {@code lsn}. */
  private record Sighting(List<CatalogTable> tables, long lsn) {}

  private final Feed feed;
  private final Catalog catalog;
  private final Publication publication;
  private final Versioning versioning;
  private final Slots slots;
  private final Map<Long, CatalogTable> described = new HashMap<>();
  private @Nullable Sighting sighting;
  private long nextLook = System.nanoTime();

  SchemaWatch(
      Feed feed, Catalog catalog, Publication publication, Versioning versioning, Slots slots) {
    this.versioning = versioning;
    this.feed = feed;
    this.catalog = catalog;
    this.publication = publication;
    this.slots = slots;
  }

  /** Call between units. Says whether the stream has just caught up with the catalog. */
  boolean watch(long reached) throws SQLException {
    if (sighting == null && System.nanoTime() - nextLook >= 0) {
      long started = System.nanoTime();
      versioning.install();
      sighting = new Sighting(published(), slots.walEnd());
      nextLook =
          System.nanoTime()
              + Math.min(
                  MOST_INTERVAL_NANOS,
                  Math.max(LEAST_INTERVAL_NANOS, (System.nanoTime() - started) * DUTY));
    }
    if (sighting == null || reached < sighting.lsn()) {
      return false;
    }
    List<CatalogTable> then = sighting.tables();
    sighting = null;
    if (!then.stream().allMatch(table -> table.equals(described.get(table.oid())))
        || !feed.roster().absentFrom(then).isEmpty()) {
      act(then, reached);
    }
    if (feed.roster().awaitsReload()) {
      versioning.install(); // A table that is newer than the sighting needs it before its load.
    }
    return true;
  }

  /**
   * Updates the publication, and reads its tables. A partition that is detached between the two
   * would look dropped, so a table counts as absent only if it is so twice on end.
   */
  private List<CatalogTable> published() throws SQLException {
    List<Member> absent = List.of();
    while (true) {
      publication.update();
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
      if (member.root != 0 && !presentThen.contains(member.oid)) {
        feed.roster().withhold(member.oid, "it has left the stream, and perhaps its parent");
      } else if (!presentThen.contains(member.oid) && !member.withheld) {
        feed.roster().forget(member);
      }
    }
    Set<CatalogTable> settled = new HashSet<>(then);
    feed.publisher().begin(Unit.Kind.HEARTBEAT, reached);
    for (CatalogTable table : now) {
      if (settled.contains(table)
          && !feed.roster().isWithheld(table.oid())
          && !table.equals(described.put(table.oid(), table))) {
        feed.publisher().describe(feed.roster().format(table, catalog));
      }
    }
    feed.publisher().end();
    described.keySet().retainAll(presentThen);
  }
}
