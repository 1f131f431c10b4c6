package io.lockstep.sink.decode;

import static java.nio.charset.StandardCharsets.UTF_8;

import io.lockstep.protocol.SpeculativeMessage;
import java.util.Arrays;
import java.util.List;
import org.jspecify.annotations.Nullable;

/** The two rows of a Debezium envelope, as PostgreSQL's text, by index in their shape. */
@SuppressWarnings("ArrayRecordComponent") // Its arrays are compared by their contents.
public record Envelope(@Nullable String @Nullable [] before, @Nullable String @Nullable [] after) {
  @Override
  public boolean equals(@Nullable Object other) {
    return other instanceof Envelope that
        && Arrays.equals(before, that.before)
        && Arrays.equals(after, that.after);
  }

  @Override
  public int hashCode() {
    return 31 * Arrays.hashCode(before) + Arrays.hashCode(after);
  }

  public static Envelope of(SpeculativeMessage.Row row) {
    return new Envelope(array(row.before()), array(row.after()));
  }

  private static @Nullable String @Nullable [] array(@Nullable List<@Nullable String> values) {
    return values == null ? null : values.toArray(new String[0]);
  }

  /**
   * Reads the rows that have these fields.
   *
   * @throws IllegalArgumentException if the value is no such envelope
   */
  static Envelope read(Object value, FieldIndex fields) {
    if (value instanceof byte[] json) {
      return JsonEnvelopeParser.read(json, fields);
    }
    if (value instanceof Envelope alreadyRead) {
      return alreadyRead;
    }
    if (value instanceof String json) {
      return JsonEnvelopeParser.read(json.getBytes(UTF_8), fields);
    }
    Object envelope = RecordValues.unwrap(value);
    return new Envelope(
        row(RecordValues.field(envelope, "before"), fields),
        row(RecordValues.field(envelope, "after"), fields));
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
