package io.lockstep.source.publish;

import static java.nio.charset.StandardCharsets.UTF_8;

import com.fasterxml.jackson.core.io.JsonStringEncoder;
import java.util.Base64;
import java.util.HexFormat;
import java.util.List;
import org.apache.kafka.connect.data.Field;
import org.apache.kafka.connect.data.Schema;
import org.apache.kafka.connect.data.SchemaAndValue;
import org.apache.kafka.connect.data.Struct;
import org.jspecify.annotations.Nullable;

/** Writes JSON as Connect's {@code JsonConverter} does without schemas. */
public final class JsonText {
  private static final HexFormat HEX = HexFormat.of().withUpperCase();

  private JsonText() {}

  public static String quote(String text) {
    return appendQuoted(new StringBuilder(), text).toString();
  }

  public static StringBuilder appendQuoted(StringBuilder out, String text) {
    out.append('"');
    if (needsEscape(text)) {
      appendEscaped(out, text);
    } else {
      out.append(text);
    }
    return out.append('"');
  }

  /** Escapes text, surrogates too as JsonConverter does, so a key hashes to the same partition. */
  private static void appendEscaped(StringBuilder out, String text) {
    int plainFrom = 0;
    for (int i = 0; i < text.length(); i++) {
      if (Character.isSurrogate(text.charAt(i))) {
        JsonStringEncoder.getInstance().quoteAsString(text.substring(plainFrom, i), out);
        out.append("\\u").append(HEX.toHexDigits(text.charAt(i)));
        plainFrom = i + 1;
      }
    }
    JsonStringEncoder.getInstance().quoteAsString(text.substring(plainFrom), out);
  }

  private static boolean needsEscape(String text) {
    for (int i = 0; i < text.length(); i++) {
      char c = text.charAt(i);
      if (c < ' ' || c == '"' || c == '\\' || Character.isSurrogate(c)) {
        return true;
      }
    }
    return false;
  }

  /** Appends any value that this connector puts in a struct. */
  public static StringBuilder append(StringBuilder out, @Nullable Object value) {
    if (value instanceof Struct struct) {
      out.append('{');
      for (Field field : struct.schema().fields()) {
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
    if (value instanceof byte[] bytes) {
      return appendQuoted(out, Base64.getEncoder().encodeToString(bytes));
    }
    return value instanceof String text ? appendQuoted(out, text) : out.append(value);
  }

  public static SchemaAndValue bytes(StringBuilder json) {
    return new SchemaAndValue(Schema.OPTIONAL_BYTES_SCHEMA, json.toString().getBytes(UTF_8));
  }
}
