package io.lockstep.sink.statement;

import static java.nio.charset.StandardCharsets.UTF_8;

import io.lockstep.postgres.catalog.ColumnDefinition;
import io.lockstep.protocol.ByteBuilder;
import io.lockstep.protocol.Row;
import io.lockstep.scheduler.batch.RowChange;
import io.lockstep.sink.schema.TableMapping;
import java.util.ArrayList;
import java.util.List;
import java.util.StringJoiner;
import java.util.function.Function;

/** A relation made of parameters: one array for each column, unnested side by side. */
public final class UnnestParameters {
  private static final byte[] ESCAPES = ByteBuilder.escapes("\\\"", "\\\"");
  private static final byte[] NULL = "NULL".getBytes(UTF_8);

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
    ByteBuilder array = new ByteBuilder(changes.size() * 16).append('{');
    for (RowChange change : changes) {
      append(array, side.apply(change), mapped.index());
      array.append(',');
    }
    array.truncate(array.size() - 1);
    parameters.add(array.append('}').toString());
    return column.scalar()
        ? "pg_catalog.unnest(?::" + column.baseSql() + "[])"
        : "pg_catalog.unnest(?::text[])::" + column.baseSql();
  }

  private static void append(ByteBuilder array, Row row, int column) {
    if (row.isNull(column)) {
      array.append(NULL);
    } else {
      int start = array.append('"').size();
      row.appendTo(array, column);
      array.escapeFrom(start, ESCAPES);
      array.append('"');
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
