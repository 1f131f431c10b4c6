package io.lockstep.source.publish;

import static java.nio.charset.StandardCharsets.UTF_8;

import com.fasterxml.jackson.core.io.JsonStringEncoder;
import java.util.List;
import org.apache.kafka.connect.data.Schema;
import org.apache.kafka.connect.data.SchemaAndValue;
import org.apache.kafka.connect.data.Struct;
import org.jspecify.annotations.Nullable;

/** Writes JSON as Connect's {@code JsonConverter} does without schemas. */
final class JsonText {
  private JsonText() {}

  static String quote(String text) {
    return appendQuoted(new StringBuilder(), text).toString();
  }

  static StringBuilder appendQuoted(StringBuilder out, String text) {
    out.append('"');
    if (needsEscape(text)) {
      JsonStringEncoder.getInstance().quoteAsString(text, out);
    } else {
      out.append(text);
    }
    return out.append('"');
  }

  private static boolean needsEscape(String text) {
    for (int i = 0; i < text.length(); i++) {
      char c = text.charAt(i);
      if (c < ' ' || c == '"' || c == '\\') {
        return true;
      }
    }
    return false;
  }

  /** Appends any value that this connector puts in a struct. */
  static StringBuilder append(StringBuilder out, @Nullable Object value) {
    if (value instanceof Struct struct) {
      out.append('{');
      for (org.apache.kafka.connect.data.Field field : struct.schema().fields()) {
        appendQuoted(out.append(field.index() == 0 ? "" : ","), field.name()).append(':');
        append(out, struct.get(field));
      }
      return out.append('}');
    }
    if (value instanceof List<?> items) {
      out.append('[');
      for (int i = 0; i < items.size(); i++) {
        append(out.append(i == 0 ? "" : ","), items.get(i));
      }
      return out.append(']');
    }
    return value instanceof String text ? appendQuoted(out, text) : out.append(value);
  }

  static SchemaAndValue bytes(StringBuilder json) {
    return new SchemaAndValue(Schema.OPTIONAL_BYTES_SCHEMA, json.toString().getBytes(UTF_8));
  }
}
