package io.lockstep.sink.statement;

import static java.nio.charset.StandardCharsets.UTF_8;

import io.lockstep.scheduler.Change;
import io.lockstep.scheduler.Row;
import io.lockstep.scheduler.Step;
import io.lockstep.sink.table.Binding;
import org.jspecify.annotations.Nullable;

/**
 * Inserts as a COPY, which the server takes faster than any statement but which costs round trips.
 */
@SuppressWarnings("ArrayRecordComponent") // It is handed on once, and never compared.
public record Copy(String sql, byte[] data) {
  private static final int LEAST_ROWS = 2_000;

  public static boolean suits(Step step, Binding binding) {
    return step.kind() == Change.Kind.INSERT
        && step.changes().size() >= LEAST_ROWS
        && !binding.written().isEmpty()
        && !Statements.merges(step.changes(), binding);
  }

  public static Copy of(Step step, Binding binding) {
    int[] columns = binding.written().stream().mapToInt(Binding.Slot::index).toArray();
    StringBuilder text = new StringBuilder(step.changes().size() * columns.length * 12);
    for (Change change : step.changes()) {
      Row row = change.newRow();
      for (int column : columns) {
        append(text, row.get(column));
        text.append('\t');
      }
      text.setCharAt(text.length() - 1, '\n');
    }
    return new Copy(
        "COPY "
            + binding.target().name().sql()
            + " ("
            + Statements.names(binding.written())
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
