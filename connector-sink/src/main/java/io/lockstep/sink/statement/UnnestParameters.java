package io.lockstep.sink.statement;

import io.lockstep.postgres.catalog.ColumnDefinition;
import io.lockstep.protocol.Row;
import io.lockstep.scheduler.batch.RowChange;
import io.lockstep.sink.schema.TableMapping;
import java.util.ArrayList;
import java.util.List;
import java.util.StringJoiner;
import java.util.function.Function;
import org.jspecify.annotations.Nullable;

/** A relation made of parameters: one array for each column, unnested side by side. */
public final class UnnestParameters {
  private final List<RowChange> changes;
  private final StringJoiner select = new StringJoiner(", ", "SELECT ", "");
  private final List<Object> parameters = new ArrayList<>();

  public UnnestParameters(List<RowChange> changes) {
    this.changes = changes;
  }

  /** Adds a column's old or new values as an array, and returns its name as {@code v.name}. */
  public String add(TableMapping.MappedColumn mapped, Function<RowChange, Row> side) {
    return named("c" + parameters.size(), values(mapped, side));
  }

  /** Adds {@code sig}: the old row as one text, the way that the table's own row would print. */
  public void addSignature(List<TableMapping.MappedColumn> mappedColumns) {
    StringJoiner row = new StringJoiner(", ", "ROW(", ")::text COLLATE \"C\"");
    mappedColumns.forEach(
        mapped -> row.add(values(mapped, RowChange::oldRow) + "::" + mapped.column().exactSql()));
    named("sig", row.toString());
  }

  /** Adds a column that is an array of a type which the driver knows. */
  public void addArray(String name, Object array) {
    parameters.add(array);
    named(name, "pg_catalog.unnest(?)");
  }

  private String named(String name, String expression) {
    select.add(expression + " AS " + name);
    return "v." + name;
  }

  private String values(TableMapping.MappedColumn mapped, Function<RowChange, Row> side) {
    ColumnDefinition column = mapped.column();
    StringBuilder array = new StringBuilder(changes.size() * 12).append('{');
    for (RowChange change : changes) {
      append(array, side.apply(change).get(mapped.index()));
      array.append(',');
    }
    array.setCharAt(array.length() - 1, '}');
    parameters.add(array.toString());
    return column.scalar()
        ? "pg_catalog.unnest(?::" + column.baseSql() + "[])"
        : "pg_catalog.unnest(?::text[])::" + column.baseSql();
  }

  private static void append(StringBuilder array, @Nullable String value) {
    if (value == null) {
      array.append("NULL");
    } else {
      array.append('"').append(value.replace("\\", "\\\\").replace("\"", "\\\"")).append('"');
    }
  }

  public String sql() {
    return select.toString();
  }

  /** The arrays, and then these. */
  public List<Object> parameters(Object... more) {
    List<Object> all = new ArrayList<>(parameters);
    all.addAll(List.of(more));
    return all;
  }
}
