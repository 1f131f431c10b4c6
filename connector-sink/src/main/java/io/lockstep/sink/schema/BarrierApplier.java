package io.lockstep.sink.schema;

import static java.util.stream.Collectors.toSet;

import io.lockstep.postgres.catalog.CatalogReader;
import io.lockstep.postgres.catalog.TableDefinition;
import io.lockstep.postgres.jdbc.SqlErrors;
import io.lockstep.postgres.state.Relations;
import io.lockstep.postgres.state.TableMappingStore;
import io.lockstep.protocol.CommitUnit;
import io.lockstep.protocol.QualifiedName;
import io.lockstep.protocol.TableSchema;
import io.lockstep.scheduler.batch.Change;
import io.lockstep.scheduler.batch.KeyedTable;
import io.lockstep.scheduler.batch.RowChange;
import io.lockstep.scheduler.batch.TableChange;
import io.lockstep.sink.config.SinkConfig;
import io.lockstep.sink.config.TableRouter;
import io.lockstep.sink.target.CannotApplyException;
import io.lockstep.sink.target.TargetConnections;
import java.sql.Connection;
import java.sql.SQLException;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.HashSet;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import org.jspecify.annotations.Nullable;

/** Carries out one group of barriers, inside the transaction that has them. */
public final class BarrierApplier {
  /** Work on one table that the target may turn down. */
  public interface Attempt {
    void run() throws SQLException;
  }

  private final Connection connection;
  private final TableRouter router;
  private final CatalogReader catalog;
  private final TableMappingStore store;
  private final Relations relations;
  private final SchemaPolicy policy;
  private final Ddl ddl;
  private final TargetTableResolver resolver;
  private final TableTruncator truncator;

  /** The schemas that the tables had before, by OID. */
  private final Map<Long, TableSchema> previous = new HashMap<>();

  BarrierApplier(Connection connection, SinkConfig config, SchemaPolicy policy, String stream) {
    this.policy = policy;
    this.connection = connection;
    this.router = config.router();
    this.catalog = new CatalogReader(connection);
    this.store = new TableMappingStore(connection, stream);
    this.ddl = new Ddl(connection, catalog, config, policy);
    this.relations = new Relations(connection, stream);

    this.resolver = new TargetTableResolver(catalog, store, relations, ddl, router);
    this.truncator = new TableTruncator(connection, store, relations, resolver, config, policy);
  }

  void truncate(List<TableChange> truncates, TableMappings mappings) throws SQLException {
    Map<QualifiedName, TableDefinition> tables = new HashMap<>();
    Map<TableDefinition, List<TableChange>> byTarget = new LinkedHashMap<>();
    for (TableChange truncate : truncates) {
      TableDefinition table = mappings.of(truncate.table()).target();
      byTarget
          .computeIfAbsent(
              tables.computeIfAbsent(table.name(), name -> table), unused -> new ArrayList<>())
          .add(truncate);
    }
    attempt(truncates.get(0), () -> truncator.truncate(byTarget));
  }

  /** Finds or creates the tables, clears those that are loaded, and then fits their columns. */
  Map<KeyedTable, TableMapping> bind(List<TableChange> barriers) throws SQLException {
    if (barriers.get(0).unit().kind() == CommitUnit.Kind.START) {
      relations.forgetAll();
    } else if (barriers.get(0).unit().kind() == CommitUnit.Kind.RELOAD
        || barriers.stream().anyMatch(Renames::comesWithoutReload)) {
      new Renames(connection, catalog, store, relations, ddl, router).follow(barriers);
    }
    Map<QualifiedName, List<TableChange>> byTarget = new LinkedHashMap<>();
    for (TableChange change : barriers) {
      attempt(
          change,
          () ->
              place(change)
                  .ifPresent(
                      table ->
                          byTarget
                              .computeIfAbsent(table.name(), unused -> new ArrayList<>())
                              .add(change)));
    }
    Set<QualifiedName> all =
        barriers.stream().map(change -> change.table().name()).collect(toSet());
    Set<QualifiedName> merged = new HashSet<>();
    for (Map.Entry<QualifiedName, List<TableChange>> each : byTarget.entrySet()) {
      TableChange first = each.getValue().get(0);
      attempt(
          first,
          () -> {
            if (first.kind() == TableChange.Kind.DESCRIBE
                ? hasOtherRows(first, each.getKey())
                : truncator.forLoad(permitted(first, each.getKey()), each.getValue(), all)) {
              merged.add(each.getKey());
            }
          });
    }
    truncator.refuseIfOccupied();
    Map<KeyedTable, TableMapping> mappings = new HashMap<>();
    for (Map.Entry<QualifiedName, List<TableChange>> each : byTarget.entrySet()) {
      for (TableChange change : each.getValue()) {
        attempt(change, () -> fitColumns(change, each.getKey(), merged.contains(each.getKey())));
      }
    }
    ddl.refuseIfPending();
    for (Map.Entry<QualifiedName, List<TableChange>> each : byTarget.entrySet()) {
      TableDefinition table = catalog.table(each.getKey()).orElseThrow();
      for (TableChange change : each.getValue()) {
        if (change.kind() != TableChange.Kind.DETACH) {
          GeneratedColumns.requireSame(
              connection,
              change,
              table,
              previous.get(change.table().schema().definition().oid()),
              router);
          mappings.put(change.table(), mapping(change, table, merged.contains(each.getKey())));
        }
      }
    }
    return mappings;
  }

  /** Drops a column's NOT NULL if a row shows that the source did, and says whether it did. */
  boolean allowNull(RowChange row, TableDefinition table, String column) throws SQLException {
    boolean relaxed =
        ddl.isAllowed()
            && policy.hasExactSchemas()
            && row.table().schema().columns().stream()
                .anyMatch(each -> each.name().equals(column) && each.required());
    if (relaxed) {
      attempt(row, () -> evolver(row, table).allowNull(column));
    }
    return relaxed;
  }

  private SchemaEvolver evolver(Change change, TableDefinition table) throws SQLException {
    return new SchemaEvolver(
        connection,
        catalog,
        store,
        ddl,
        router,
        change,
        table,
        store.layout(SchemaEvolver.familyOf(table, change.table().schema())).orElse(null));
  }

  /**
   * Whether the target table may have rows that the stream did not write. A stream that began with
   * no load does not know which partitions have filled a shared table.
   */
  private boolean hasOtherRows(TableChange describe, QualifiedName target) throws SQLException {
    Optional<TableMappingStore.Destination> destination =
        store.destination(describe.table().name());
    if (destination.isPresent()) {
      return destination.get().merged() && destination.get().target().equals(target);
    }
    return resolver.isStoredInAncestor(describe, target)
        && store.sourceTables(target).isEmpty()
        && catalog.hasRows(target.sql());
  }

  private Optional<TableDefinition> place(TableChange change) throws SQLException {
    QualifiedName source = change.table().name();
    TableMappingStore.Destination destination = store.destination(source).orElse(null);
    Optional<TableDefinition> table =
        change.kind() != TableChange.Kind.DETACH
            ? placeAndNote(change)
            : destination == null ? Optional.empty() : formerTable(change, destination);

    if (destination != null
        && table.isPresent()
        && table.get().ancestors().contains(destination.target())) {
      // The operator has moved its rows out of a shared table.
      store.setDestination(
          source, new TableMappingStore.Destination(table.get().name(), true, false));
    }
    return table;
  }

  /**
   * The target table that has a detached partition's rows. Its old ancestors' names may belong to
   * other tables by now.
   */
  private Optional<TableDefinition> formerTable(
      TableChange change, TableMappingStore.Destination destination) throws SQLException {
    Optional<TableDefinition> moved =
        resolver
            .nearest(change.table().schema())
            .filter(table -> table.ancestors().contains(destination.target()));
    return moved.isPresent() ? moved : catalog.table(destination.target());
  }

  private Optional<TableDefinition> placeAndNote(TableChange change) throws SQLException {
    TableSchema schema = change.table().schema();
    long oid = schema.definition().oid();
    Relations.Relation known = oid == 0 ? null : relations.byOid(oid).orElse(null);
    TableSchema before = known == null ? null : known.schema();
    if (before != null) {
      previous.put(oid, before);
      policy.beforeRedefining(change, before);
    }
    Optional<TableDefinition> table = resolver.place(change, before);
    if (before != null && table.isPresent()) {
      new ColumnRenames(catalog, store, ddl).follow(change, before, table.get().name());
    }
    if (oid != 0) {
      note(oid, schema.table(), schema, known);
    }
    for (int i = 0; i < schema.definition().ancestorOids().size(); i++) {
      long ancestor = schema.definition().ancestorOids().get(i);
      QualifiedName name = schema.ancestors().get(i);
      Relations.Relation noted = relations.byOid(ancestor).orElse(null);
      // Only a load may give a known ancestor's OID another name, or its name another OID.
      if (change.kind() == TableChange.Kind.LOAD
          || (noted == null && relations.bySource(name).isEmpty())) {
        note(ancestor, name, null, noted);
      }
    }
    return table;
  }

  private void note(
      long oid,
      QualifiedName source,
      @Nullable TableSchema schema,
      Relations.@Nullable Relation known)
      throws SQLException {
    QualifiedName target = router.target(source);
    Relations.Relation now =
        new Relations.Relation(
            oid, source, target, catalog.table(target).isPresent() ? target : null, schema);
    if (!now.equals(known)) {
      relations.put(now);
    }
  }

  private TableDefinition permitted(TableChange change, QualifiedName name) throws SQLException {
    TableDefinition table = catalog.table(name).orElseThrow();
    if (table.unwantedTriggers()) {
      throw new CannotApplyException(
          change,
          "its foreign keys or triggers would act a second time, because the sink's role may not set session_replication_role. %s, and restart the task."
              .formatted(TargetConnections.replicaRemedy(connection)));
    }
    return table;
  }

  private void fitColumns(TableChange change, QualifiedName target, boolean merged)
      throws SQLException {
    TableSchema schema = change.table().schema();
    if (change.kind() == TableChange.Kind.DETACH) {
      store.forget(schema.table());
      return;
    }
    for (QualifiedName other : store.sourceTables(target)) {
      if (!other.equals(schema.table())
          && schema.ancestors().isEmpty()
          && router.target(other).equals(target)) {
        throw new CannotApplyException(
            change,
            "table %s also goes to %s. Give each its own table in schema.map or table.map, and restart the task."
                .formatted(other, target));
      }
    }
    evolver(change, permitted(change, target))
        .follow(merged || !policy.hasExactSchemas() || !store.otherStreams(target).isEmpty());
    TableMappingStore.Destination destination =
        new TableMappingStore.Destination(target, !schema.ancestors().isEmpty(), merged);
    if (!store.destination(schema.table()).equals(Optional.of(destination))) {
      store.setDestination(schema.table(), destination);
    }
    if (change.kind() == TableChange.Kind.LOAD) {
      store.loaded(schema.table(), change.unit());
    }
  }

  private TableMapping mapping(TableChange change, TableDefinition table, boolean merged) {
    TableMapping mapping =
        new TableMapping(
            change,
            table,
            column -> router.applies(change.table().schema(), column),
            merged || policy.loadsOverlapChanges());
    if (merged && change.kind() == TableChange.Kind.LOAD && !mapping.canMerge()) {
      throw new CannotApplyException(
          change,
          "the target already has rows in "
              + table.name()
              + ", and no key to merge them by that has all its GENERATED ALWAYS columns. Add a primary key, empty the table"
              + " or set load.existing.rows=replace, and restart the task.");
    }
    return mapping;
  }

  /** Turns an error that will not pass into a stop. */
  public static void attempt(Change change, Attempt attempt) throws SQLException {
    try {
      attempt.run();
    } catch (SQLException e) {
      if (SqlErrors.isTransient(e)) {
        throw e;
      }
      throw CannotApplyException.of(change, e);
    }
  }
}
