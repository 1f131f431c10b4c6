package io.lockstep.postgres.jdbc;

import static java.nio.charset.StandardCharsets.UTF_8;

import io.lockstep.protocol.Row;
import org.jspecify.annotations.Nullable;

/** COPY's text format. */
public final class CopyText {
  private CopyText() {}

  /** Parses a line, newline included. It unescapes in place. */
  public static Row parse(byte[] line, int fields) {
    @Nullable String[] values = new String[fields];
    int at = 0;
    for (int field = 0; field < fields; field++) {
      int start = at;
      int end = at;
      boolean isNull = false;
      for (byte next = line[at++]; next != '\t' && next != '\n'; next = line[at++]) {
        if (next == '\\') {
          isNull = line[at] == 'N';
          next = unescape(line[at++]);
        }
        line[end++] = next;
      }
      values[field] = isNull ? null : new String(line, start, end - start, UTF_8);
    }
    return new Row(values);
  }

  private static byte unescape(byte letter) {
    return switch (letter) {
      case 'b' -> '\b';
      case 'f' -> '\f';
      case 'n' -> '\n';
      case 'r' -> '\r';
      case 't' -> '\t';
      case 'v' -> 0x0B;
      default -> letter;
    };
  }

  /** Appends one value, escaped. */
  public static void append(StringBuilder text, @Nullable String value) {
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
