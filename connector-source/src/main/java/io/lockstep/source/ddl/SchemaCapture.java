package io.lockstep.source.ddl;

import static java.util.Objects.requireNonNull;
import static java.util.stream.Collectors.toMap;
import static java.util.stream.Collectors.toSet;

import io.lockstep.postgres.definition.Definitions;
import io.lockstep.postgres.definition.ObjectKind;
import io.lockstep.postgres.definition.SchemaEvent;
import io.lockstep.postgres.definition.SchemaObject;
import io.lockstep.postgres.jdbc.Sql;
import io.lockstep.postgres.jdbc.SqlErrors;
import io.lockstep.postgres.snapshot.ExportedSnapshot;
import io.lockstep.postgres.trigger.SchemaLog;
import io.lockstep.postgres.trigger.SchemaLogEntry;
import io.lockstep.postgres.trigger.SchemaTriggers;
import io.lockstep.protocol.CommitUnit;
import io.lockstep.protocol.RecordType;
import io.lockstep.source.capture.CaptureExtension;
import io.lockstep.source.catalog.PublishedTable;
import io.lockstep.source.catalog.PublishedTableReader;
import io.lockstep.source.config.SourceConfig;
import io.lockstep.source.publish.Publisher;
import io.lockstep.source.schema.CapturedTables;
import io.lockstep.source.schema.LoggedColumns;
import io.lockstep.source.schema.SchemaSync;
import io.lockstep.source.schema.TableFormats;
import io.lockstep.source.time.Clock;
import io.lockstep.source.wal.WalMessage;
import java.sql.Connection;
import java.sql.SQLException;
import java.util.Collection;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import org.apache.kafka.connect.errors.ConnectException;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Sends a schema event for each command in the log, and every definition around each load.
 *
 * <p>Where the stream cannot bring a table's rows, it is suspended as without capture, and the
 * units up to its reload are marked to be held. After a gap in the log no event is sent, and each
 * table that a command touches is suspended. The capture thread owns it.
 */
public final class SchemaCapture implements CaptureExtension {
  private static final Logger LOG = LoggerFactory.getLogger(SchemaCapture.class);

  private static final String REFRESH = "REFRESH MATERIALIZED VIEW";

  private final SourceConfig config;
  private final Connection connection;
  private final TableFormats formats;
  private final CapturedTables captured;
  private final PublishedTableReader catalog;
  private final Publisher publisher;
  private final DefinitionFilter filter;
  private final SnapshotDefinitions snapshots;
  private final SequencePoller sequences;

  /** What the current command has dropped. */
  private final Set<String> dropped = new HashSet<>();

  /** The suspended tables that an event has told sinks to empty. */
  private final Set<Long> emptied = new HashSet<>();

  private SnapshotDefinitions.@Nullable Read snapshot;
  private long xid;
  private @Nullable String catalogVersion;

  public SchemaCapture(
      SourceConfig config,
      Connection connection,
      TableFormats formats,
      Publisher publisher,
      Clock clock) {
    this.config = config;
    this.connection = connection;
    this.formats = formats;
    this.captured = formats.captured();
    this.catalog = new PublishedTableReader(config, connection);
    this.publisher = publisher;
    this.filter = new DefinitionFilter(config);
    this.snapshots = new SnapshotDefinitions(config, connection, captured, filter);
    this.sequences = new SequencePoller(connection, clock);
  }

  /**
   * Makes the triggers fit {@code schema.capture}. Without a reader, nothing would prune their log.
   */
  public static void installOrRemove(SourceConfig config, Connection connection)
      throws SQLException {
    SchemaTriggers triggers = new SchemaTriggers(connection, config.slot());
    if (config.capturesSchema()) {
      install(config, connection);
    } else if (triggers.isInstalled()) {
      triggers.remove();
    }
  }

  /**
   * Installs the triggers, or what is missing of them, and logs what they have missed. Returns the
   * catalog's version.
   */
  private static String install(SourceConfig config, Connection connection) throws SQLException {
    SchemaTriggers triggers = new SchemaTriggers(connection, config.slot());
    Optional<String> obstacle =
        triggers.isInstalled() ? Optional.empty() : config.captureObstacle(connection);
    if (obstacle.isPresent()) {
      throw new ConnectException(
          "The schema cannot be captured: " + obstacle.get() + ". Then restart the task.");
    }
    triggers.install(
        config.publication(),
        config.tables().capturesEveryTable() && config.managesPublication(connection));
    return new SchemaLog(connection, config.slot()).checkForUnloggedChanges();
  }

  @Override
  public void prepareTables() throws SQLException {
    catalogVersion = null;
    try {
      catalogVersion = install(config, connection);
    } catch (SQLException e) {
      if (!SqlErrors.state(e).equals(SqlErrors.LOCK_TIMEOUT)) {
        throw e;
      }
      LOG.warn("The event triggers are checked later, since their tables are locked");
    }
  }

  @Override
  public @Nullable String catalogVersion() {
    return catalogVersion;
  }

  /**
   * Suspends at once whatever an earlier epoch may have, since a sink may have emptied it, and must
   * not commit before the reload.
   */
  @Override
  public void beforeStreaming() throws SQLException {
    reviewKnown();
    publisher.holdWhile(captured::holdsUnits);
  }

  @Override
  public void onMessage(WalMessage message) {
    if (message instanceof WalMessage.Begin begin) {
      xid = begin.xid();
    }
  }

  @Override
  public boolean takes(WalMessage.Relation relation, WalMessage.RowChange change)
      throws SQLException, InterruptedException {
    if (!relation.name().equals(SchemaLog.TABLE)) {
      return false;
    }
    if (change.op() == RecordType.INSERT) {
      take(SchemaLogEntry.parse(requireNonNull(requireNonNull(change.after()).get(0))));
    }
    return true;
  }

  private void take(SchemaLogEntry entry) throws SQLException, InterruptedException {
    if (entry instanceof SchemaLogEntry.Dropped drop) {
      dropped.addAll(drop.objects());
    } else if (entry instanceof SchemaLogEntry.Rewritten rewrite) {
      captured.suspend(rewrite.table(), "a change of its columns rewrote it");
    } else {
      if (!formats.awaitVisible(xid)) {
        captured.setStrict(true);
      }
      if (entry instanceof SchemaLogEntry.Command command) {
        follow(command);
      } else if (entry instanceof SchemaLogEntry.Gap gap) {
        skip(gap.tag(), gap.reason(), gap.changed());
      }
      dropped.clear();
    }
  }

  private void follow(SchemaLogEntry.Command command) throws SQLException {
    Definitions definitions = filter.apply(command.definitions(), Set.of());
    if (command.tag().equals("DROP OWNED")) {
      // It usually follows REASSIGN OWNED, which fires no trigger.
      requireWholeSchema();
    }
    Set<Long> reloading = new HashSet<>();
    boolean renamed = false;
    for (SchemaObject table : command.definitions().all()) {
      if (table.kind() == ObjectKind.TABLE && !table.has("expression")) {
        long oid = DefinitionFilter.number(table);
        boolean known = captured.has(oid);
        boolean pending = filter.captures(table) && !review(table, command.created().contains(oid));
        if (!known && captured.has(oid)) {
          captured.rewind(oid);
        }
        renamed |=
            captured.rename(
                    oid, table.nameAndAncestors().get(0), columns(table, command.definitions()))
                && known;
        if (pending || captured.isSuspended(oid)) {
          reloading.add(oid);
        }
      }
    }
    if (captured.sync().isGap()) {
      skip(command.tag(), "an earlier change is missing from the log", command.changed());
    } else if (!config.columns().isEmpty() && (renamed || exposesColumns())) {
      // The event could have a default of a column that only its old name masks.
      skip(
          command.tag(),
          "a table or a column was renamed, and column filters or masks go by name",
          command.changed());
    } else if (!definitions.all().isEmpty()
        || !dropped.isEmpty()
        || hasDefaultPrivileges(command)) {
      if (hasDefaultPrivileges(command)) {
        dropped.add(SchemaEvent.DEFAULT_PRIVILEGES);
      }
      boolean refresh = command.tag().equals(REFRESH);
      send(definitions, dropped, reloading, refresh ? addresses(command.changed()) : Set.of());
    }
  }

  /**
   * Whether a rename or a detach, of any table, has taken a column out from under its filter or
   * mask.
   */
  private boolean exposesColumns() throws SQLException {
    return reviewKnown().stream()
        .anyMatch(
            table ->
                captured.isSuspended(table.oid()) && captured.whyNotReloadable(table).isPresent());
  }

  private List<PublishedTable> reviewKnown() throws SQLException {
    List<PublishedTable> known =
        catalog.tables().stream().filter(table -> captured.has(table.oid())).toList();
    known.forEach(table -> captured.review(table, Set.of()));
    return known;
  }

  private static boolean hasDefaultPrivileges(SchemaLogEntry.Command command) {
    return Set.of("ALTER DEFAULT PRIVILEGES", "DROP OWNED", "ALTER SCHEMA").contains(command.tag());
  }

  private static LoggedColumns columns(SchemaObject table, Definitions definitions) {
    return LoggedColumns.of(
        definitions.parts(table.name()).stream()
            .filter(part -> part.kind() == ObjectKind.COLUMN)
            .collect(
                toMap(
                    column -> (int) DefinitionFilter.number(column),
                    column -> column.get("attname"))));
  }

  /**
   * Reviews a table that a command has changed. Returns false if its rows are left out although it
   * cannot be suspended.
   */
  private boolean review(SchemaObject table, boolean created) throws SQLException {
    long oid = DefinitionFilter.number(table);
    Optional<PublishedTable> today =
        captured.isStrict() && catalog.isRowFilterLocked() ? Optional.empty() : catalog.table(oid);
    if (today.isPresent() && created && !captured.has(oid)) {
      captured.admit(today.get());
    } else if (today.isPresent()) {
      captured.review(today.get(), Set.of());
    } else if (!captured.has(oid)
        && !table.has("unlogged")
        && (!catalog.exists(oid) || config.managesPublication(connection))) {
      // It has been dropped since, or has yet to be published.
      requireWholeSchema();
      return false;
    }
    return true;
  }

  private void requireWholeSchema() {
    if (captured.sync() == SchemaSync.FOLLOWED) {
      captured.setSync(SchemaSync.INCOMPLETE);
    }
  }

  /**
   * Leaves a change to the next reload. Null for {@code changed} means that it could be anywhere.
   */
  private void skip(String tag, String reason, @Nullable List<Long> changed) throws SQLException {
    if (!captured.sync().isGap()) {
      LOG.warn("Every definition will be sent again, because {}", reason);
      captured.setSync(SchemaSync.GAP);
    }
    if (changed == null) {
      captured.suspendAll();
      return;
    }
    changed.forEach(oid -> captured.suspend(oid, reason));
    if (Sql.anyTrue(
        connection,
        "SELECT true FROM pg_type WHERE oid = ANY (?::oid[])",
        (Object) changed.stream().mapToLong(oid -> oid).toArray())) {
      captured.suspendUsersOfTypes(reason);
    }
    // A dropped index does not name its table, whose next rows it could refuse. No definition shows
    // a refresh.
    Set<String> indexes =
        dropped.stream().filter(object -> object.startsWith("index ")).collect(toSet());
    if (!indexes.isEmpty() || tag.equals(REFRESH)) {
      send(
          new Definitions(0, List.of()),
          indexes,
          Set.of(),
          tag.equals(REFRESH) ? addresses(changed) : Set.of());
    }
  }

  private void send(
      Definitions definitions, Set<String> drops, Set<Long> reloading, Set<String> refreshed) {
    Set<Long> toEmpty = new HashSet<>(reloading);
    captured.suspended().stream().filter(emptied::add).forEach(toEmpty::add);
    publisher.schemaEvent(
        new SchemaEvent(
            SchemaEvent.Kind.COMMAND,
            captured.holdsUnits(),
            definitions,
            Set.copyOf(drops),
            addresses(toEmpty),
            refreshed,
            Map.of()));
    sequences.forget(definitions);
  }

  private static Set<String> addresses(Collection<Long> tables) {
    return tables.stream().map(oid -> "pg_class/" + oid).collect(toSet());
  }

  @Override
  public void onSnapshot(ExportedSnapshot taken, List<PublishedTable> tables) throws SQLException {
    // A command from before the snapshot must not hide a later change that fires no trigger.
    prepareTables();
    snapshot = snapshots.read(taken, tables);
  }

  @Override
  public void beforeRows(boolean reload, List<PublishedTable> loaded) {
    SnapshotDefinitions.Read read = requireNonNull(snapshot);
    for (PublishedTable table : read.tables()) {
      captured.rename(table.oid(), table.name(), LoggedColumns.of(table));
    }
    SchemaEvent event =
        SchemaEvent.whole(
            reload ? SchemaEvent.Kind.BEFORE_RELOAD : SchemaEvent.Kind.BEFORE_LOAD,
            true,
            read.definitions(),
            addresses(captured.suspended()),
            addresses(loaded.stream().flatMap(PublishedTable::oidAndParents).toList()));
    publisher.schemaEvent(captured.sync() == SchemaSync.UPGRADED ? event.afterUpgrade() : event);
  }

  @Override
  public void afterRows(boolean reload) {
    SnapshotDefinitions.Read read = requireNonNull(snapshot);
    captured.setSync(SchemaSync.FOLLOWED);
    publisher.schemaEvent(
        SchemaEvent.whole(
            reload ? SchemaEvent.Kind.AFTER_RELOAD : SchemaEvent.Kind.AFTER_LOAD,
            captured.holdsUnits(),
            read.definitions(),
            Set.of(),
            Set.of()));
    sequences.forget(read.definitions());
    emptied.clear();
    snapshot = null;
  }

  @Override
  public void betweenUnits(Publisher out, long reached) throws SQLException {
    Map<String, String> values = captured.holdsUnits() ? Map.of() : sequences.poll(reached);
    if (!values.isEmpty()) {
      out.begin(CommitUnit.Kind.HEARTBEAT, reached);
      out.schemaEvent(SchemaEvent.ofSequences(values));
      out.end();
    }
  }
}
