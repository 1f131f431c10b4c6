package io.lockstep.sink.statement;

import static java.nio.charset.StandardCharsets.UTF_8;

import io.lockstep.postgres.jdbc.CopyText;
import io.lockstep.protocol.Row;
import io.lockstep.scheduler.batch.RowChange;
import io.lockstep.scheduler.batch.StatementGroup;
import io.lockstep.sink.schema.TableMapping;

/** A COPY for a group of inserts. It is faster than INSERT, but costs extra round trips. */
@SuppressWarnings("ArrayRecordComponent") // It is handed on once, and never compared.
public record CopyStatement(String sql, byte[] data) {
  private static final int LEAST_ROWS = 2_000;

  public static boolean suits(StatementGroup group, TableMapping mapping) {
    return group.kind() == RowChange.Kind.INSERT
        && group.changes().size() >= LEAST_ROWS
        && !mapping.written().isEmpty()
        && !DmlBuilder.merges(group.changes(), mapping);
  }

  public static CopyStatement of(StatementGroup group, TableMapping mapping) {
    int[] columns = mapping.written().stream().mapToInt(TableMapping.MappedColumn::index).toArray();
    StringBuilder text = new StringBuilder(group.changes().size() * columns.length * 12);
    for (RowChange change : group.changes()) {
      Row row = change.newRow();
      for (int column : columns) {
        CopyText.append(text, row.get(column));
        text.append('\t');
      }
      text.setCharAt(text.length() - 1, '\n');
    }
    return new CopyStatement(
        "COPY "
            + mapping.target().name().sql()
            + " ("
            + DmlBuilder.names(mapping.written())
            + ") FROM STDIN",
        text.toString().getBytes(UTF_8));
  }
}
