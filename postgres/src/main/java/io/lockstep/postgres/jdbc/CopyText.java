package io.lockstep.postgres.jdbc;

import io.lockstep.protocol.ByteBuilder;
import io.lockstep.protocol.Row;

/** COPY's text format. */
public final class CopyText {
  private static final byte[] ESCAPES = ByteBuilder.escapes("\\\t\n\r", "\\tnr");

  private CopyText() {}

  /** Parses a line, newline included. It unescapes in place, and the row keeps the bytes. */
  public static Row parse(byte[] line, int fields) {
    int[] ranges = new int[2 * fields];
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
      ranges[2 * field] = isNull ? Row.NULL : start;
      ranges[2 * field + 1] = isNull ? Row.NULL : end;
    }
    return Row.ofBytes(line, ranges, null);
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
  public static void append(ByteBuilder out, Row row, int column) {
    if (row.isNull(column)) {
      out.append('\\').append('N');
    } else {
      int start = out.size();
      row.appendTo(out, column);
      out.escapeFrom(start, ESCAPES);
    }
  }
}
