package io.lockstep.sink.decode;

import static java.nio.charset.StandardCharsets.UTF_8;

import io.lockstep.protocol.Row;
import io.lockstep.protocol.RowEvent;
import io.lockstep.protocol.Stamp;
import org.jspecify.annotations.Nullable;

/** Reads the row change in a Debezium envelope, whichever converter made it. */
final class EnvelopeParser {
  private EnvelopeParser() {}

  /**
   * Reads the rows that have these fields.
   *
   * @throws IllegalArgumentException if the value is no such envelope
   */
  static RowEvent read(Stamp stamp, Object value, FieldIndex fields) {
    if (value instanceof byte[] json) {
      return JsonEnvelopeParser.read(stamp, json, fields);
    }

    if (value instanceof String json) {
      return JsonEnvelopeParser.read(stamp, json.getBytes(UTF_8), fields);
    }
    Object envelope = RecordValues.unwrap(value);
    return event(
        stamp,
        row(RecordValues.field(envelope, "before"), fields),
        row(RecordValues.field(envelope, "after"), fields));
  }

  static RowEvent event(
      Stamp stamp, @Nullable String @Nullable [] before, @Nullable String @Nullable [] after) {
    return new RowEvent(
        stamp.op(),
        stamp.schemaId(),
        before == null ? null : new Row(before),
        after == null ? null : new Row(after, stamp.unchanged()),
        stamp.version());
  }

  private static @Nullable String @Nullable [] row(@Nullable Object row, FieldIndex fields) {
    if (row == null) {
      return null;
    }
    @Nullable String[] values = new String[fields.size()];
    for (int i = 0; i < values.length; i++) {
      Object value = RecordValues.field(row, fields.name(i));
      if (value == null || value instanceof String) {
        values[i] = (String) value;
      } else if (value instanceof Boolean truth) {
        values[i] = truth ? "t" : "f";
      } else if (value instanceof Long || value instanceof Integer || value instanceof Short) {
        values[i] = value.toString();
      } else {
        throw FieldIndex.retyped(fields.name(i));
      }
    }
    return values;
  }
}
