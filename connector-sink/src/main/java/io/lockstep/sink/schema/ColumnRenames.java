package io.lockstep.sink.schema;

import io.lockstep.postgres.catalog.CatalogReader;
import io.lockstep.postgres.catalog.TableDefinition;
import io.lockstep.postgres.state.TableMappingStore;
import io.lockstep.protocol.Column;
import io.lockstep.protocol.QualifiedName;
import io.lockstep.protocol.TableSchema;
import io.lockstep.scheduler.batch.TableChange;
import io.lockstep.sink.target.CannotApplyException;
import java.sql.SQLException;
import java.util.List;

/**
 * Renames columns by their numbers. A source with {@code schema.capture} sends those, and does not
 * reload a table for a rename.
 */
record ColumnRenames(CatalogReader catalog, TableMappingStore store, Ddl ddl) {
  void follow(TableChange change, TableSchema previous, QualifiedName target) throws SQLException {
    TableSchema schema = change.table().schema();
    List<Integer> numbers = previous.definition().numbers();
    for (int i = 0; i < schema.definition().numbers().size(); i++) {
      int place = numbers.indexOf(schema.definition().numbers().get(i));
      String name = schema.columns().get(i).name();
      if (place >= 0 && !previous.columns().get(place).name().equals(name)) {
        int taken = previous.columns().stream().map(Column::name).toList().indexOf(name);
        if (taken >= 0 && schema.definition().numbers().contains(numbers.get(taken))) {
          throw new CannotApplyException(
              change,
              "its columns have taken each other's names, which only schema.evolution=full can follow without a reload. Load again: reset the source connector's offsets, and set load.existing.rows=replace here.");
        }
        rename(change, target, previous.columns().get(place).name(), name, taken >= 0);
      }
    }
  }

  /**
   * With {@code reused}, the new name was that of a column which has been dropped since the last
   * schema.
   */
  private void rename(
      TableChange change, QualifiedName target, String from, String to, boolean reused)
      throws SQLException {
    TableDefinition table = catalog.table(target).orElseThrow();
    QualifiedName family = SchemaEvolver.familyOf(table, change.table().schema());
    TableMappingStore.Layout layout = store.layout(family).orElse(null);
    List<String> known =
        layout == null ? List.of() : layout.schema().columns().stream().map(Column::name).toList();
    if (layout == null || !known.contains(from) || (known.contains(to) && !reused)) {
      return; // Another partition has shown this rename.
    }
    if (table.columns().containsKey(from)) {
      if (table.columns().containsKey(to)) {
        QualifiedName owner = SchemaEvolver.owner(catalog, table, to);
        ddl.alter(change, owner, "ALTER " + QualifiedName.quote(to) + " DROP NOT NULL");
        ddl.alter(
            change,
            owner,
            "RENAME "
                + QualifiedName.quote(to)
                + " TO "
                + QualifiedName.quote(SchemaEvolver.retiredName(table, to)));
      }
      ddl.alter(
          change,
          SchemaEvolver.owner(catalog, table, from),
          "RENAME " + QualifiedName.quote(from) + " TO " + QualifiedName.quote(to));
      ddl.refuseIfPending();
    }
    TableSchema old = layout.schema();
    List<Column> columns =
        old.columns().stream()
            .filter(column -> !column.name().equals(to))
            .map(
                column ->
                    column.name().equals(from)
                        ? new Column(
                            to,
                            column.field(),
                            column.type(),
                            column.base(),
                            column.identifying(),
                            column.generated(),
                            column.required(),
                            column.missing())
                        : column)
            .toList();
    store.record(
        family,
        new TableMappingStore.Layout(
            new TableSchema(
                old.table(),
                columns,
                old.identity(),
                List.of(),
                false,
                old.computed(),
                old.ancestors()),
            layout.dropped().stream().filter(name -> !name.equals(to)).toList()));
  }
}
