package io.lockstep.protocol;

import java.util.regex.Matcher;
import java.util.regex.Pattern;

/** PostgreSQL's notation for a place in the WAL, such as {@code 16/B374D848}. */
public final class Lsn {
  private static final Pattern NOTATION = Pattern.compile("(\\p{XDigit}{1,8})/(\\p{XDigit}{1,8})");

  private Lsn() {}

  public static String format(long lsn) {
    return String.format("%X/%X", lsn >>> 32, lsn & 0xFFFFFFFFL);
  }

  public static long parse(String text) {
    Matcher halves = NOTATION.matcher(text.strip());
    if (!halves.matches()) {
      throw new IllegalArgumentException("'" + text + "' is not an LSN such as 16/B374D848");
    }
    return Long.parseLong(halves.group(1), 16) << 32 | Long.parseLong(halves.group(2), 16);
  }
}
