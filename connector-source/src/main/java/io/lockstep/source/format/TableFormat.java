package io.lockstep.source.format;

import io.lockstep.protocol.Row;
import io.lockstep.protocol.TableSchema;
import java.util.List;
import java.util.function.UnaryOperator;
import org.apache.kafka.connect.data.Field;
import org.apache.kafka.connect.data.Schema;
import org.jspecify.annotations.Nullable;

/** How one relation's rows become records. {@link TableFormatFactory} makes it. */
public record TableFormat(
    TableSchema schema,
    long schemaId,
    String description,
    String topic,
    List<SentColumn> columns,
    List<SentColumn> key,
    @Nullable Schema keySchema,
    Schema rowSchema,
    Schema envelopeSchema,
    boolean changedOnly,
    @Nullable Selection unmasked) {
  public boolean hasKey() {
    return !key.isEmpty();
  }

  /** Where each column is in a new tuple and in an old one, for a table with no masks. */
  static final class Selection {
    final int[] ofNew;
    final int[] ofOld;

    private Selection(List<SentColumn> columns) {
      ofNew = columns.stream().mapToInt(SentColumn::source).toArray();
      ofOld =
          columns.stream()
              .mapToInt(column -> column.inOldTuple() ? column.source() : Row.NULL)
              .toArray();
    }

    static @Nullable Selection of(List<SentColumn> columns) {
      return columns.stream().allMatch(column -> column.mask() == null)
          ? new Selection(columns)
          : null;
    }
  }

  /**
   * One field of a row or a key.
   *
   * @param source its index in a tuple
   * @param inOldTuple whether an old tuple has its value
   * @param json its name as JSON, with the colon
   */
  record SentColumn(
      int source,
      boolean inOldTuple,
      Field field,
      String json,
      @Nullable UnaryOperator<@Nullable String> mask) {
    @Nullable String masked(@Nullable String text) {
      return mask == null ? text : mask.apply(text);
    }
  }
}
