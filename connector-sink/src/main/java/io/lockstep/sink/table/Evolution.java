package io.lockstep.sink.table;

import static java.util.stream.Collectors.joining;

import io.lockstep.protocol.Column;
import io.lockstep.protocol.Name;
import io.lockstep.protocol.Shape;
import io.lockstep.scheduler.Change;
import io.lockstep.sink.config.Routes;
import io.lockstep.sink.database.Sessions;
import io.lockstep.sink.database.Sql;
import java.sql.Connection;
import java.sql.SQLException;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.stream.IntStream;
import org.jspecify.annotations.Nullable;

/** Makes one table's columns follow one new shape. It never drops a column. */
final class Evolution {
  private final Connection connection;
  private final Catalog catalog;
  private final Registry registry;
  private final Ddl ddl;
  private final Routes routes;
  private final Change change;
  private final Shape shape;
  private final TargetTable table;

  /** Partitions have their columns in common, so those are changed and remembered at the root. */
  private final Name family;

  private final String familyRows;
  private final Registry.@Nullable Layout layout;
  private final Map<String, Column> previous = new LinkedHashMap<>();
  private final List<Addition> additions = new ArrayList<>();

  Evolution(
      Connection connection,
      Catalog catalog,
      Registry registry,
      Ddl ddl,
      Routes routes,
      Change change,
      TargetTable table)
      throws SQLException {
    this.connection = connection;
    this.catalog = catalog;
    this.registry = registry;
    this.ddl = ddl;
    this.routes = routes;
    this.change = change;
    this.shape = change.table().shape();
    this.table = table;
    this.family = familyOf(table, shape);
    this.familyRows = family.equals(table.name()) ? table.rows() : family.sql();
    this.layout = registry.layout(family).orElse(null);
    (layout == null ? shape : layout.shape())
        .columns()
        .forEach(column -> previous.put(column.name(), column));
  }

  static Name familyOf(TargetTable table, Shape shape) {
    boolean inFamily =
        !table.ancestors().isEmpty() && (table.partition() || !shape.ancestors().isEmpty());
    return inFamily ? table.ancestors().get(table.ancestors().size() - 1) : table.name();
  }

  /**
   * Returns the new columns whose old rows are left to the caller, as they are on a writable node.
   */
  List<Addition> follow(boolean merged) throws SQLException {
    for (String name : shape.computed()) {
      TargetColumn column = table.columns().get(name);
      if (routes.applies(shape, name) && (column == null || !column.generated())) {
        throw new Refusal(
            change,
            "the source does not send its generated column "
                + Name.quote(name)
                + ", and the target does not compute it."
                + " Define it on the target as on the source, or leave it out with column.exclude.list, and restart the task.");
      }
    }
    Set<String> gone = new LinkedHashSet<>(previous.keySet());
    shape.columns().forEach(column -> gone.remove(column.name()));
    for (Column column : shape.columns()) {
      if (routes.applies(shape, column.name()) && !renamed(column, gone)) {
        follow(column, merged);
      }
    }
    for (String name : gone) {
      TargetColumn column = table.columns().get(name);
      if (column != null && column.notNull() && routes.applies(shape, name)) {
        allowNull(name);
      }
    }
    if (layout == null || !layout.shape().columns().equals(shape.columns())) {
      gone.addAll(layout == null ? List.of() : layout.dropped());
      shape.columns().forEach(column -> gone.remove(column.name()));
      registry.record(family, new Registry.Layout(shape, List.copyOf(gone)));
    }
    return additions;
  }

  /**
   * Drops a column's NOT NULL, and first a primary key that it is in, which the source cannot have
   * any more.
   */
  void allowNull(String column) throws SQLException {
    replaceKeysOver(column);
    ddl.alter(change, owner(column), "ALTER " + Name.quote(column) + " DROP NOT NULL");
  }

  /**
   * The table gets the source's new key, if the rows here are known to fit that. If not, it gets a
   * plain index, so that rows are found as fast as before.
   */
  private void replaceKeysOver(String column) throws SQLException {
    boolean keyed =
        !shape.primaryKey().isEmpty()
            && !shape.keyNames().contains(column)
            && (change.kind() == Change.Kind.LOAD
                || Set.copyOf(shape.identifying()).equals(Set.copyOf(shape.primaryKey())));
    String addition =
        shape.keyNames().stream()
                .map(Name::quote)
                .collect(joining(", ", ", ADD PRIMARY KEY (", ")"))
            + (shape.deferrableKey() ? " DEFERRABLE" : "");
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

  /** A reload has emptied the table, so a new column in an old one's place can take it over. */
  private boolean renamed(Column column, Set<String> gone) throws SQLException {
    int place = shape.columns().indexOf(column);
    Column old =
        layout != null && place < previous.size() ? layout.shape().columns().get(place) : null;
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
        "RENAME " + Name.quote(old.name()) + " TO " + Name.quote(column.name()));
    return gone.remove(old.name());
  }

  private boolean isEmptiedForLoad() throws SQLException {
    return change.kind() == Change.Kind.LOAD && !catalog.hasRows(family.sql());
  }

  private void follow(Column column, boolean merged) throws SQLException {
    TargetColumn existing = table.columns().get(column.name());
    boolean isNew = !previous.containsKey(column.name());
    if (existing != null
        && isNew
        && layout != null
        && ddl.isAllowed()
        && registry.layout(owner(column.name())).orElse(layout).dropped().contains(column.name())) {
      ddl.alter(
          change,
          owner(column.name()),
          "RENAME " + existing.sql() + " TO " + Name.quote(retiredName(column.name())));
      existing = null;
    }
    if (existing == null) {
      add(column, isNew);
    } else if (existing.generated() && !column.generated()) {
      throw new Refusal(
          change,
          "column "
              + existing.sql()
              + " is generated on the target only. Run ALTER TABLE "
              + table.name().sql()
              + " ALTER "
              + existing.sql()
              + " DROP EXPRESSION, or leave it out with column.exclude.list, and restart the task.");
    } else {
      fit(column, existing);
      if (existing.notNull()
          && !column.required()
          && previous.getOrDefault(column.name(), column).required()) {
        allowNull(column.name());
      }
      if (isNew && !existing.generated()) {
        if (!ddl.isOperators()) {
          fill(existing, column.missing(), merged);
        } else if (change.kind() == Change.Kind.DESCRIBE) {
          // A column that is new in a load was renamed or rewritten, and its old rows have values
          // of their own.
          additions.add(new Addition(change, column, familyRows));
        }
      }
    }
  }

  private String retiredName(String name) {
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
    String name = Name.quote(column.name());
    String definition = "ADD " + name + " " + ddl.type(change, column);
    if (!isNew && change.kind() != Change.Kind.LOAD && catalog.hasRows(table.rows())) {
      throw new Refusal(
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

  /** Gives old rows the value that they got on the source, in a column that somebody else added. */
  private void fill(TargetColumn column, @Nullable String value, boolean merged)
      throws SQLException {
    Sql.run(
        connection,
        Sessions.DATABASE_PATH
            + "; UPDATE "
            + familyRows
            + " SET "
            + column.sql()
            + " = ?::text::"
            + column.baseSql()
            + " WHERE ROW("
            + column.sql()
            + ")::text <> ROW(?::text::"
            + column.exactSql()
            + ")::text"
            + (merged ? " AND " + column.sql() + " IS NULL" : "")
            + "; "
            + Sessions.OWN_PATH,
        value,
        value);
  }

  private void fit(Column column, TargetColumn existing) throws SQLException {
    Column old = previous.getOrDefault(column.name(), column);
    boolean fits = Types.holds(existing.base(), column.base());
    boolean mirrorsOldType =
        !old.base().equals(column.base())
            && Types.holds(existing.base(), old.base())
            && Types.holds(old.base(), existing.base());
    String action = "ALTER " + existing.sql() + " TYPE ";
    if (mirrorsOldType && ddl.isAllowed() && !existing.generated() && isEmptiedForLoad()) {
      ddl.alter(change, owner(column.name()), action + ddl.type(change, column) + " USING NULL");
    } else if (!fits
        && (Types.holds(column.base(), existing.base()) || (mirrorsOldType && isRelabelled()))) {
      ddl.alter(change, owner(column.name()), action + ddl.type(change, column));
    } else if (!fits) {
      throw new Refusal(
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
   * A new type that comes with no reload rewrote nothing, as timestamp to timestamptz does not
   * under UTC.
   */
  private boolean isRelabelled() {
    return change.kind() == Change.Kind.DESCRIBE && !change.unit().isStock();
  }

  /** The furthest ancestor that has the column. An inherited column can only be changed there. */
  private Name owner(String column) throws SQLException {
    Name owner = table.name();
    for (Name ancestor : table.ancestors()) {
      if (catalog.table(ancestor).orElseThrow().columns().containsKey(column)) {
        owner = ancestor;
      }
    }
    return owner;
  }
}
