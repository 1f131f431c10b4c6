package io.lockstep.sink.statement;

import io.lockstep.postgres.jdbc.CopyText;
import io.lockstep.protocol.ByteBuilder;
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
    ByteBuilder text = new ByteBuilder(group.changes().size() * columns.length * 16);
    for (RowChange change : group.changes()) {
      Row row = change.newRow();
      for (int i = 0; i < columns.length; i++) {
        CopyText.append(text, row, columns[i]);
        text.append(i < columns.length - 1 ? '\t' : '\n');
      }
    }
    return new CopyStatement(
        "COPY "
            + mapping.target().name().sql()
            + " ("
            + DmlBuilder.names(mapping.written())
            + ") FROM STDIN",
        text.toArray());
  }
}
