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
 * Polls the catalog for DDL, which is not in the WAL stream and may be followed by no row. A poll
 * takes effect once the stream has reached the LSN at which it was made.
 */
public final class SchemaPoller {
  private static final Logger LOG = LoggerFactory.getLogger(SchemaPoller.class);
  private static final Duration LEAST_INTERVAL = Duration.ofSeconds(2);
  private static final Duration MOST_INTERVAL = Duration.ofSeconds(30);

  /** The wait between polls is this many times as long as the last poll took. */
  private static final int DUTY = 40;

  /** The captured tables, at a moment before the WAL passed {@code lsn}. */
  private record CatalogPoll(
      boolean commitsAwaitConnector, List<PublishedTable> tables, long lsn) {}

  /** Installs whatever a captured table needs before its rows are read. */
  public interface TablePreparer {
    void prepareTables() throws SQLException;

    /**
     * A text that differs after any change to the tables' definitions, as of the last preparation;
     * or null if only reading them can tell.
     */
    default @Nullable String catalogVersion() {
      return null;
    }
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

  /** The tables as last read, and the catalog's version just before. */
  private List<PublishedTable> lastRead = List.of();

  private @Nullable String lastVersion;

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

  /** The tables that the publication does not send, as of the last poll. */
  public List<Problem> problems() {
    return problems;
  }

  /** Between units: polls if that is due. Returns whether a poll has just taken effect. */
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
    if (!isSettled(then.tables())) {
      if (catalog.isRowFilterLocked()) {
        return false;
      }
      act(then.tables(), reached);
    }
    captured.setStrict(then.commitsAwaitConnector());
    if (captured.awaitsReload()) {
      preparer.prepareTables(); // A table newer than the poll needs this before its load.
    }
    return true;
  }

  private boolean isSettled(List<PublishedTable> tables) {
    return tables.stream().allMatch(this::isSettled) && captured.absentFrom(tables).isEmpty();
  }

  private boolean isSettled(PublishedTable table) {
    return captured.hasSeen(table)
        && (captured.isSuspended(table.oid()) || table.equals(described.get(table.oid())));
  }

  /**
   * Polls the catalog. Even while an earlier poll is pending it updates the publication, so that
   * the application's writes do not fail when the stream is far behind.
   */
  private void look() throws SQLException {
    preparer.prepareTables();
    if (poll != null || catalog.isRowFilterLocked()) {
      updatePublication();
      return;
    }
    boolean named = server.synchronousStandby() == SynchronousStandby.NAMED;
    String version = preparer.catalogVersion();
    if (version != null
        && version.equals(lastVersion)
        && captured.suspended().isEmpty()
        && isSettled(lastRead)) {
      updatePublication();
    } else {
      lastRead = published();
      lastVersion = version;
    }
    poll = new CatalogPoll(named, lastRead, server.walEnd());
  }

  private void updatePublication() throws SQLException {
    SourcePublication.Gaps gaps = publication.update();
    List<Problem> now = new ArrayList<>(gaps.problems());
    for (PublishableTable table : captured.unloggedToReport(gaps.unlogged())) {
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
   * steps would look dropped, so a table counts as absent only if two reads in a row lack it.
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
    // Review against the current catalog: the captured tables may be newer than the poll.
    List<PublishedTable> now = catalog.tables();
    Set<Long> presentThen = then.stream().map(PublishedTable::oid).collect(Collectors.toSet());
    // Under schema capture, a table that is newer than the poll is announced by an event.
    captured.reviewAll(
        now.stream()
            .filter(
                table ->
                    captured.sync() == SchemaSync.OFF
                        || captured.has(table.oid())
                        || presentThen.contains(table.oid()))
            .toList());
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
                        && formats.isCurrent(table)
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
