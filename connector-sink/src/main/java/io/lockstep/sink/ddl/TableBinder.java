package io.lockstep.sink.ddl;

import io.lockstep.postgres.catalog.CatalogReader;
import io.lockstep.postgres.catalog.TableDefinition;
import io.lockstep.postgres.jdbc.Sql;
import io.lockstep.postgres.state.ObjectStore;
import io.lockstep.postgres.state.Relations;
import io.lockstep.postgres.state.TableMappingStore;
import io.lockstep.protocol.Column;
import io.lockstep.protocol.CommitUnit;
import io.lockstep.protocol.QualifiedName;
import io.lockstep.protocol.TableSchema;
import io.lockstep.scheduler.batch.KeyedTable;
import io.lockstep.scheduler.batch.TableChange;
import io.lockstep.sink.config.SinkConfig;
import io.lockstep.sink.schema.BarrierApplier;
import io.lockstep.sink.schema.SchemaEvolver;
import io.lockstep.sink.schema.TableMapping;
import io.lockstep.sink.target.CannotApplyException;
import java.sql.Connection;
import java.sql.SQLException;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;

/**
 * Maps table schemas to the tables that schema events have made, and empties those that are loaded.
 */
final class TableBinder {
  private final SinkConfig config;
  private final Connection connection;
  private final CatalogReader catalog;
  private final TableMappingStore destinations;
  private final ObjectStore objects;
  private final Relations relations;

  TableBinder(SinkConfig config, Connection connection, String stream) {
    this.config = config;
    this.connection = connection;
    this.catalog = new CatalogReader(connection);
    this.destinations = new TableMappingStore(connection, stream);
    this.objects = new ObjectStore(connection, stream);
    this.relations = new Relations(connection, stream);
  }

  Map<KeyedTable, TableMapping> bind(List<TableChange> barriers) throws SQLException {
    if (!objects.isInUse()) {
      throw new CannotApplyException(
          barriers.get(0),
          "schema.evolution is full, but the stream has brought no schema. Set schema.capture=true on the source before its first load, run lockstep adopt, or set schema.evolution=basic here. Then restart the task.");
    }
    boolean leavesOut = !objects.leftOut().isEmpty();
    Map<KeyedTable, TableMapping> mappings = new HashMap<>();
    for (TableChange change : barriers) {
      // A schema event has detached or dropped a partition that has left.
      if (change.kind() != TableChange.Kind.DETACH) {
        BarrierApplier.attempt(change, () -> mappings.put(change.table(), bind(change, leavesOut)));
      }
    }
    return mappings;
  }

  private TableMapping bind(TableChange change, boolean leavesOut) throws SQLException {
    TableSchema schema = change.table().schema();
    List<String> leftOut = leavesOut ? objects.leftOutOf(schema.table()) : List.of();
    if (leftOut.contains("")) {
      return TableMapping.discarding(change);
    }
    TableDefinition table =
        catalog.table(schema.table()).orElseThrow(() -> lacking(change, "the table"));
    for (Column column : schema.columns()) {
      if (!leftOut.contains(column.name()) && !table.columns().containsKey(column.name())) {
        throw lacking(change, "column " + QualifiedName.quote(column.name()));
      }
    }
    Optional<TableMappingStore.Destination> before = destinations.destination(schema.table());
    if (change.kind() == TableChange.Kind.LOAD) {
      empty(change, table, before.isPresent());
    }
    TableMappingStore.Destination destination =
        new TableMappingStore.Destination(table.name(), !schema.ancestors().isEmpty(), false);
    if (!before.equals(Optional.of(destination))) {
      destinations.setDestination(schema.table(), destination);
    }
    // Speculation goes by these, and so does a sink that is later set to basic.
    QualifiedName family = SchemaEvolver.familyOf(table, schema);
    if (change.kind() == TableChange.Kind.DESCRIBE
        && destinations
            .layout(family)
            .filter(layout -> layout.schema().columns().equals(schema.columns()))
            .isEmpty()) {
      destinations.record(family, new TableMappingStore.Layout(schema, List.of()));
      relations.put(
          new Relations.Relation(
              schema.definition().oid(), schema.table(), table.name(), table.name(), schema));
    }
    if (change.kind() == TableChange.Kind.LOAD) {
      destinations.loaded(schema.table(), change.unit());
    }
    return new TableMapping(change, table, column -> !leftOut.contains(column), false);
  }

  private static CannotApplyException lacking(TableChange change, String what) {
    return new CannotApplyException(
        change,
        "the target lacks "
            + what
            + ". Only the sink may change the source's objects there. Put it back as the source had it, and restart the task.");
  }

  /** Deletes the rows that a load replaces. */
  private void empty(TableChange load, TableDefinition table, boolean ours) throws SQLException {
    if (!catalog.hasRows(table.rows())) {
      return;
    }
    boolean replaces =
        ours
            || load.unit().kind() == CommitUnit.Kind.RELOAD
            || config.existingRows() == SinkConfig.ExistingRows.REPLACE
            // Its extension has filled it, as on the source.
            || Sql.anyTrue(
                connection,
                "SELECT true FROM pg_depend WHERE classid = 'pg_class'::regclass AND objid = ?::regclass AND deptype = 'e'",
                table.name().sql());
    if (!replaces) {
      throw new CannotApplyException(
          load,
          "the target already has rows in it. Empty the table, or set load.existing.rows=replace, and restart the task.");
    }
    Sql.execute(connection, "DELETE FROM " + table.rows());
  }
}
