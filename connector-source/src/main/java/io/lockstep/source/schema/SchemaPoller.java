package io.lockstep.source.schema;

import io.lockstep.postgres.catalog.PublishableTable;
import io.lockstep.protocol.CommitUnit;
import io.lockstep.protocol.Problem;
import io.lockstep.source.catalog.PublicationUpdater;
import io.lockstep.source.catalog.PublishedTable;
import io.lockstep.source.catalog.PublishedTableReader;
import io.lockstep.source.catalog.SourcePublication;
import io.lockstep.source.format.TableFormat;
import io.lockstep.source.publish.Publisher;
import io.lockstep.source.time.Clock;
import io.lockstep.source.wal.SourceServer;
import io.lockstep.source.wal.SynchronousStandby;
import java.sql.SQLException;
import java.time.Duration;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.stream.Collectors;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Looks at the catalog from time to time, because DDL is not in the stream and may be followed by
 * no row. What it sees is acted on once the stream has reached the moment at which it looked.
 */
public final class SchemaPoller {
  private static final Logger LOG = LoggerFactory.getLogger(SchemaPoller.class);
  private static final Duration LEAST_INTERVAL = Duration.ofSeconds(2);
  private static final Duration MOST_INTERVAL = Duration.ofSeconds(30);

  /** Looking takes no more than one part in this many of the time. */
  private static final int DUTY = 40;

  /** The captured tables, at a moment before the WAL passed {@code lsn}. */
  private record CatalogPoll(boolean named, List<PublishedTable> tables, long lsn) {}

  /** Installs whatever a captured table needs before its rows are read. */
  public interface TablePreparer {
    void prepareTables() throws SQLException;
  }

  private final CapturedTables captured;
  private final TableFormats formats;
  private final Publisher publisher;
  private final PublishedTableReader catalog;
  private final PublicationUpdater publication;
  private final TablePreparer preparer;
  private final SourceServer server;
  private final Clock clock;
  private final Clock.Timer timer;
  private final Map<Long, PublishedTable> described = new HashMap<>();
  private List<Problem> problems = List.of();
  private @Nullable CatalogPoll poll;

  public SchemaPoller(
      TableFormats formats,
      Publisher publisher,
      PublishedTableReader catalog,
      PublicationUpdater publication,
      TablePreparer preparer,
      SourceServer server,
      Clock clock) {
    this.captured = formats.captured();
    this.formats = formats;
    this.publisher = publisher;
    this.catalog = catalog;
    this.publication = publication;
    this.preparer = preparer;
    this.server = server;
    this.clock = clock;
    this.timer = clock.timer();
  }

  /** The tables that the publication does not send, as of the last look. */
  public List<Problem> problems() {
    return problems;
  }

  /** Call between units. Says whether the stream has just caught up with the catalog. */
  public boolean watch(long reached) throws SQLException {
    if (timer.isDue()) {
      long began = clock.nanos().getAsLong();
      look();
      timer.restartAfter(began, DUTY, LEAST_INTERVAL, MOST_INTERVAL);
    }
    if (poll == null || reached < poll.lsn()) {
      return false;
    }
    CatalogPoll then = poll;
    poll = null;
    if (!then.tables().stream().allMatch(this::isSettled)
        || !captured.absentFrom(then.tables()).isEmpty()) {
      if (catalog.isRowFilterLocked()) {
        return false;
      }
      act(then.tables(), reached);
    }
    captured.setStrict(then.named());
    if (captured.awaitsReload()) {
      preparer.prepareTables(); // A table that is newer than the poll needs it before its load.
    }
    return true;
  }

  private boolean isSettled(PublishedTable table) {
    return captured.hasSeen(table)
        && (captured.isSuspended(table.oid()) || table.equals(described.get(table.oid())));
  }

  /** The publication is kept safe for the application even while the stream is far behind. */
  private void look() throws SQLException {
    preparer.prepareTables();
    if (poll != null || catalog.isRowFilterLocked()) {
      updatePublication();
      return;
    }
    boolean named = server.synchronousStandby() == SynchronousStandby.NAMED;
    poll = new CatalogPoll(named, published(), server.walEnd());
  }

  private void updatePublication() throws SQLException {
    SourcePublication.Gaps gaps = publication.update();
    List<Problem> now = new ArrayList<>(gaps.problems());
    for (PublishableTable table : captured.missedAmong(gaps.unlogged())) {
      now.add(
          table.problem(
              "is unlogged, so its rows are not replicated. Run ALTER TABLE %s SET LOGGED, or leave it out with table.exclude.list."
                  .formatted(table.name().sql())));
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
      absent = captured.absentFrom(tables);
      if (before.containsAll(absent)) {
        return tables;
      }
    }
  }

  private void act(List<PublishedTable> then, long reached) throws SQLException {
    // The captured tables may know a later catalog than the poll, so it is given the present one.
    List<PublishedTable> now = catalog.tables();
    captured.reviewAll(now);
    Set<Long> presentThen = then.stream().map(PublishedTable::oid).collect(Collectors.toSet());
    for (CapturedTable capturedTable : captured.absentFrom(now)) {
      if (!presentThen.contains(capturedTable.oid)) {
        captured.leave(capturedTable);
      }
    }
    for (long oid : captured.departedOids()) {
      if (!catalog.exists(oid)) {
        captured.forgetDeparted(oid);
      }
    }
    Set<PublishedTable> settled = new HashSet<>(then);
    List<PublishedTable> changed =
        now.stream()
            .filter(
                table ->
                    settled.contains(table)
                        && !captured.isSuspended(table.oid())
                        && !table.equals(described.get(table.oid())))
            .toList();
    for (List<PublishedTable> group : TableGroups.of(changed)) {
      publisher.begin(CommitUnit.Kind.HEARTBEAT, reached);
      for (PublishedTable table : group) {
        described.put(table.oid(), table);
        TableFormat format = formats.of(table);
        publisher.describe(format.schemaId(), format.description());
      }
      publisher.end();
    }
    described.keySet().retainAll(presentThen);
  }
}
