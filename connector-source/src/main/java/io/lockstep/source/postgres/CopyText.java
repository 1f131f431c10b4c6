package io.lockstep.source.postgres;

import static java.nio.charset.StandardCharsets.UTF_8;

import org.jspecify.annotations.Nullable;

/** Parses one line of what {@code COPY TO} writes in its text format. */
final class CopyText {
  private CopyText() {}

  /** Parses a line, newline included. It unescapes in place. */
  static Tuple parse(byte[] line, int fields) {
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
    return new Tuple(values, PgOutputDecoder.NONE_UNCHANGED, line.length);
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
}
