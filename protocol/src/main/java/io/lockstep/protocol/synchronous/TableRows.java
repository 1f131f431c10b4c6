package io.lockstep.protocol.synchronous;

import static java.util.stream.Collectors.joining;

import io.lockstep.protocol.QualifiedName;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.List;

/**
 * What a transaction did to one table. A row is a record literal, such as {@code (1,"a b")}.
 *
 * @param columns each column's name and type
 * @param changes in any order, since nested triggers fire out of order
 */
public record TableRows(QualifiedName table, List<String> columns, List<RowPair> changes) {
  /** A row before and after a change. It is empty where there is none. */
  public record RowPair(String before, String after) {}

  /**
   * Reads a proposal's rows. They are texts, each with a zero after it. For each table they are its
   * schema, its name, the number of columns, the columns, the number of changes, and each change's
   * two rows.
   */
  public static List<TableRows> read(ByteBuffer in) {
    List<TableRows> tables = new ArrayList<>();
    while (in.hasRemaining()) {
      QualifiedName table = new QualifiedName(LogEntryCodec.text(in), LogEntryCodec.text(in));
      List<String> columns = new ArrayList<>();
      for (int left = Integer.parseInt(LogEntryCodec.text(in)); left > 0; left--) {
        columns.add(LogEntryCodec.text(in));
      }
      List<RowPair> changes = new ArrayList<>();
      for (int left = Integer.parseInt(LogEntryCodec.text(in)); left > 0; left--) {
        changes.add(new RowPair(LogEntryCodec.text(in), LogEntryCodec.text(in)));
      }
      tables.add(new TableRows(table, columns, changes));
    }
    return tables;
  }

  /** A row's fields, each as it is printed there. */
  public static List<String> fields(String row) {
    List<String> fields = new ArrayList<>();
    boolean quoted = false;
    // The server doubles a quote inside a field, so each one can count as a start or an end.
    for (int start = 1, i = 1; i < row.length(); i++) {
      quoted ^= row.charAt(i) == '"';
      if (!quoted && (row.charAt(i) == ',' || i == row.length() - 1)) {
        fields.add(row.substring(start, i));
        start = i + 1;
      }
    }
    return fields;
  }

  /** A row with only the fields at these indexes, in their order. */
  public static String project(String row, List<Integer> indexes) {
    return row.isEmpty()
        ? row
        : indexes.stream().map(fields(row)::get).collect(joining(",", "(", ")"));
  }

  /** The changes, for a table that has the same columns in this order. */
  public List<RowPair> changesFor(List<String> order) {
    if (order.equals(columns)) {
      return changes;
    }
    List<Integer> indexes = order.stream().map(columns::indexOf).toList();
    return changes.stream()
        .map(
            change ->
                new RowPair(project(change.before(), indexes), project(change.after(), indexes)))
        .toList();
  }
}
