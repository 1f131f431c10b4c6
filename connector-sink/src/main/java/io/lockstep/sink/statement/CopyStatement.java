package io.lockstep.sink.statement;

import static java.nio.charset.StandardCharsets.UTF_8;

import io.lockstep.scheduler.batch.Change;
import io.lockstep.scheduler.batch.Row;
import io.lockstep.scheduler.batch.StatementGroup;
import io.lockstep.sink.schema.TableMapping;
import org.jspecify.annotations.Nullable;

/**
 * Inserts as a COPY, which the server takes faster than any statement but which costs round trips.
 */
@SuppressWarnings("ArrayRecordComponent") // It is handed on once, and never compared.
public record CopyStatement(String sql, byte[] data) {
  private static final int LEAST_ROWS = 2_000;

  public static boolean suits(StatementGroup group, TableMapping mapping) {
    return group.kind() == Change.Kind.INSERT
        && group.changes().size() >= LEAST_ROWS
        && !mapping.written().isEmpty()
        && !DmlBuilder.merges(group.changes(), mapping);
  }

  public static CopyStatement of(StatementGroup group, TableMapping mapping) {
    int[] columns = mapping.written().stream().mapToInt(TableMapping.Slot::index).toArray();
    StringBuilder text = new StringBuilder(group.changes().size() * columns.length * 12);
    for (Change change : group.changes()) {
      Row row = change.newRow();
      for (int column : columns) {
        append(text, row.get(column));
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

  private static void append(StringBuilder text, @Nullable String value) {
    if (value == null) {
      text.append("\\N");
      return;
    }
    for (int i = 0; i < value.length(); i++) {
      char c = value.charAt(i);
      if (c == '\\' || c < ' ') {
        text.append(
            value
                .replace("\\", "\\\\")
                .replace("\t", "\\t")
                .replace("\n", "\\n")
                .replace("\r", "\\r"));
        return;
      }
    }
    text.append(value);
  }
}
