package io.lockstep.sink.schema;

import static java.util.stream.Collectors.joining;

import io.lockstep.postgres.catalog.CatalogReader;
import io.lockstep.postgres.catalog.ColumnDefinition;
import io.lockstep.postgres.catalog.TableDefinition;
import io.lockstep.postgres.catalog.TypeCompatibility;
import io.lockstep.postgres.jdbc.Sql;
import io.lockstep.postgres.state.TableMappingStore;
import io.lockstep.protocol.Column;
import io.lockstep.protocol.QualifiedName;
import io.lockstep.protocol.TableSchema;
import io.lockstep.scheduler.batch.Change;
import io.lockstep.scheduler.batch.TableChange;
import io.lockstep.sink.config.TableRouter;
import io.lockstep.sink.target.CannotApplyException;
import io.lockstep.sink.target.TargetConnections;
import java.sql.Connection;
import java.sql.SQLException;
import java.util.LinkedHashMap;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.stream.IntStream;
import org.jspecify.annotations.Nullable;

/** Makes one table's columns follow one new schema. It never drops a column. */
public final class SchemaEvolver {
  private final Connection connection;
  private final CatalogReader catalog;
  private final TableMappingStore store;
  private final Ddl ddl;
  private final TableRouter router;
  private final Change change;
  private final TableSchema schema;
  private final TableDefinition table;

  /** The root of the partition tree, where the shared columns are altered and recorded. */
  private final QualifiedName family;

  private final String familyRows;
  private final TableMappingStore.@Nullable Layout layout;
  private final Map<String, Column> previous = new LinkedHashMap<>();

  SchemaEvolver(
      Connection connection,
      CatalogReader catalog,
      TableMappingStore store,
      Ddl ddl,
      TableRouter router,
      Change change,
      TableDefinition table,
      TableMappingStore.@Nullable Layout layout) {
    this.connection = connection;
    this.catalog = catalog;
    this.store = store;
    this.ddl = ddl;
    this.router = router;
    this.change = change;
    this.schema = change.table().schema();
    this.table = table;
    this.family = familyOf(table, schema);
    this.familyRows = family.equals(table.name()) ? table.rows() : family.sql();
    this.layout = layout;
    (layout == null ? schema : layout.schema())
        .columns()
        .forEach(column -> previous.put(column.name(), column));
  }

  /** The root of a table's partition tree, or the table itself. */
  public static QualifiedName familyOf(TableDefinition table, TableSchema schema) {
    boolean inFamily =
        !table.ancestors().isEmpty() && (table.partition() || !schema.ancestors().isEmpty());
    return inFamily ? table.ancestors().get(table.ancestors().size() - 1) : table.name();
  }

  /**
   * Alters the columns to fit the table schema. With {@code merged}, the table has rows that the
   * stream did not write.
   */
  void follow(boolean merged) throws SQLException {
    for (String name : schema.computed()) {
      ColumnDefinition column = table.columns().get(name);
      if (router.applies(schema, name) && (column == null || !column.generated())) {
        throw new CannotApplyException(
            change,
            "the source does not send its generated column "
                + QualifiedName.quote(name)
                + ", and the target does not compute it."
                + " Define it on the target as on the source, or leave it out with column.exclude.list, and restart the task.");
      }
    }
    Set<String> gone = new LinkedHashSet<>(previous.keySet());
    schema.columns().forEach(column -> gone.remove(column.name()));
    for (Column column : schema.columns()) {
      if (router.applies(schema, column.name()) && !renamed(column, gone)) {
        follow(column, merged);
      }
    }
    for (String name : gone) {
      ColumnDefinition column = table.columns().get(name);
      if (column != null && column.notNull() && router.applies(schema, name)) {
        allowNull(name);
      }
    }
    if (layout == null || !layout.schema().columns().equals(schema.columns())) {
      gone.addAll(layout == null ? List.of() : layout.dropped());
      schema.columns().forEach(column -> gone.remove(column.name()));
      store.record(family, new TableMappingStore.Layout(schema, List.copyOf(gone)));
    }
  }

  /**
   * Drops a column's NOT NULL, and first a primary key that it is in, which the source cannot have
   * any more.
   */
  void allowNull(String column) throws SQLException {
    replaceKeysOver(column);
    ddl.alter(change, owner(column), "ALTER " + QualifiedName.quote(column) + " DROP NOT NULL");
  }

  /**
   * Drops the primary keys that include the column. Adds the source's new key if the rows are known
   * to fit it, or else a plain index, so that rows are found as fast as before.
   */
  private void replaceKeysOver(String column) throws SQLException {
    boolean keyed =
        !schema.primaryKey().isEmpty()
            && !schema.keyNames().contains(column)
            && (change.kind() == TableChange.Kind.LOAD
                || Set.copyOf(schema.identifying()).equals(Set.copyOf(schema.primaryKey())));
    String addition =
        schema.keyNames().stream()
                .map(QualifiedName::quote)
                .collect(joining(", ", ", ADD PRIMARY KEY (", ")"))
            + (schema.deferrableKey() ? " DEFERRABLE" : "");
    for (List<String> key :
        Sql.query(
            connection,
            """
            WITH RECURSIVE down(oid) AS (SELECT to_regclass(?)::oid UNION SELECT inhrelid FROM down JOIN pg_inherits ON inhparent = down.oid)
            SELECT format('ALTER TABLE %s DROP CONSTRAINT %I', conrelid::regclass, conname), format('CREATE INDEX ON %s (%s)', conrelid::regclass,
              (SELECT string_agg(quote_ident(attname), ', ' ORDER BY array_position(conkey, attnum)) FROM pg_attribute WHERE attrelid = conrelid AND attnum = ANY (conkey)))
            FROM down JOIN pg_constraint ON conrelid = down.oid
            WHERE contype = 'p' AND conparentid = 0 AND EXISTS (SELECT FROM pg_attribute WHERE attrelid = conrelid AND attnum = ANY (conkey) AND attname = ?::name)""",
            row -> List.of(row.getString(1), row.getString(2)),
            family.sql(),
            column)) {
      ddl.run(change, key.get(0) + (keyed ? addition : ""));
      if (!keyed) {
        ddl.run(change, key.get(1));
      }
    }
  }

  /**
   * Renames a dropped column to the new one of the same position and type, and says whether it did.
   * That is safe only once a reload has emptied the table.
   */
  private boolean renamed(Column column, Set<String> gone) throws SQLException {
    int place = schema.columns().indexOf(column);
    Column old =
        layout != null && place < previous.size() ? layout.schema().columns().get(place) : null;
    if (old == null
        || !gone.contains(old.name())
        || !old.type().equals(column.type())
        || table.columns().containsKey(column.name())
        || !table.columns().containsKey(old.name())
        || !isEmptiedForLoad()) {
      return false;
    }
    ddl.alter(
        change,
        owner(old.name()),
        "RENAME " + QualifiedName.quote(old.name()) + " TO " + QualifiedName.quote(column.name()));
    return gone.remove(old.name());
  }

  private boolean isEmptiedForLoad() throws SQLException {
    return change.kind() == TableChange.Kind.LOAD && !catalog.hasRows(family.sql());
  }

  private void follow(Column column, boolean merged) throws SQLException {
    ColumnDefinition existing = table.columns().get(column.name());
    boolean isNew = !previous.containsKey(column.name());
    if (existing != null
        && isNew
        && layout != null
        && ddl.isAllowed()
        && store.layout(owner(column.name())).orElse(layout).dropped().contains(column.name())) {
      ddl.alter(
          change,
          owner(column.name()),
          "RENAME "
              + existing.sql()
              + " TO "
              + QualifiedName.quote(retiredName(table, column.name())));
      existing = null;
    }
    if (existing == null) {
      add(column, isNew);
    } else if (existing.generated() && !column.generated()) {
      throw new CannotApplyException(
          change,
          "column %s is generated on the target only. Run ALTER TABLE %s ALTER %s DROP EXPRESSION, or leave it out with column.exclude.list, and restart the task."
              .formatted(existing.sql(), table.name().sql(), existing.sql()));
    } else {
      fit(column, existing);
      if (existing.notNull()
          && !column.required()
          && previous.getOrDefault(column.name(), column).required()) {
        allowNull(column.name());
      }
      if (isNew
          && !existing.generated()
          && !ddl.policy().takesOverBackfill(change, column, familyRows)) {
        fill(existing, column.missing(), merged);
      }
    }
  }

  static String retiredName(TableDefinition table, String name) {
    String stem =
        name.substring(
            0, name.offsetByCodePoints(0, Math.min(12, name.codePointCount(0, name.length()))));
    return IntStream.iterate(1, n -> n + 1)
        .mapToObj(n -> stem + "_dropped_" + n)
        .filter(each -> !table.columns().containsKey(each))
        .findFirst()
        .orElseThrow();
  }

  private void add(Column column, boolean isNew) throws SQLException {
    String name = QualifiedName.quote(column.name());
    String definition = "ADD " + name + " " + ddl.type(change, column);
    if (!isNew && change.kind() != TableChange.Kind.LOAD && catalog.hasRows(table.rows())) {
      throw new CannotApplyException(
          change,
          "the target lacks column "
              + name
              + ", and the stream does not have its values for older rows. Run ALTER TABLE "
              + family.sql()
              + " "
              + definition
              + ", restart the task and reload the table; or leave the column out with column.exclude.list.");
    }
    if (isNew && column.missing() != null) {
      ddl.alter(change, family, definition + " DEFAULT " + catalog.literal(column.missing()));
      ddl.alter(change, family, "ALTER " + name + " DROP DEFAULT");
    } else {
      ddl.alter(change, family, definition);
    }
  }

  /** Backfills a new column that the target already has with the source's value for old rows. */
  private void fill(ColumnDefinition column, @Nullable String value, boolean merged)
      throws SQLException {
    Sql.run(
        connection,
        TargetConnections.DATABASE_PATH
            + "; UPDATE "
            + familyRows
            + " SET "
            + column.sql()
            + " = ?::text::"
            + column.baseSql()
            + " WHERE "
            + column.differsSql("")
            + (merged ? " AND " + column.sql() + " IS NULL" : "")
            + "; "
            + TargetConnections.OWN_PATH,
        value,
        value);
  }

  private void fit(Column column, ColumnDefinition existing) throws SQLException {
    Column old = previous.getOrDefault(column.name(), column);
    boolean fits = TypeCompatibility.holds(existing.base(), column.base());
    boolean mirrorsOldType =
        !old.base().equals(column.base())
            && TypeCompatibility.holds(existing.base(), old.base())
            && TypeCompatibility.holds(old.base(), existing.base());
    String action = "ALTER " + existing.sql() + " TYPE ";
    if (mirrorsOldType && ddl.isAllowed() && !existing.generated() && isEmptiedForLoad()) {
      ddl.alter(change, owner(column.name()), action + ddl.type(change, column) + " USING NULL");
    } else if (!fits
        && (TypeCompatibility.holds(column.base(), existing.base())
            || (mirrorsOldType && isRelabelled()))) {
      ddl.alter(change, owner(column.name()), action + ddl.type(change, column));
    } else if (!fits) {
      throw new CannotApplyException(
          change,
          "column "
              + existing.sql()
              + " is "
              + existing.exactSql()
              + " on the target, which does not hold every value of the source's "
              + ddl.type(change, column)
              + ". Run ALTER TABLE "
              + owner(column.name()).sql()
              + " "
              + action
              + ddl.type(change, column)
              + " USING ..., and restart the task.");
    }
  }

  /**
   * Whether a type change came with no reload, and so rewrote no rows on the source, as with
   * timestamp to timestamptz under UTC.
   */
  private boolean isRelabelled() {
    return change.kind() == TableChange.Kind.DESCRIBE && ddl.policy().hasExactSchemas();
  }

  /** The furthest ancestor that has the column. An inherited column can only be changed there. */
  private QualifiedName owner(String column) throws SQLException {
    return owner(catalog, table, column);
  }

  static QualifiedName owner(CatalogReader catalog, TableDefinition table, String column)
      throws SQLException {
    QualifiedName owner = table.name();
    for (QualifiedName ancestor : table.ancestors()) {
      if (catalog.table(ancestor).orElseThrow().columns().containsKey(column)) {
        owner = ancestor;
      }
    }
    return owner;
  }
}
