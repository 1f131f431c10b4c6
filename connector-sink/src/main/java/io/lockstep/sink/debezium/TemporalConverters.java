package io.lockstep.sink.debezium;

import java.time.LocalDate;
import java.time.ZoneOffset;
import java.util.Map;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import org.jspecify.annotations.Nullable;

/**
 * Converters for dates, times and intervals, in each {@code time.precision.mode} and {@code
 * interval.handling.mode}.
 */
final class TemporalConverters {
  private static final long MICROS_PER_DAY = 86_400_000_000L;

  // PgJDBC's stand-ins for the infinities, as Debezium passes them on in any unit, and as dates.
  private static final long INFINITY = 9223372036825200000L;
  private static final long MINUS_INFINITY = -9223372036832400000L;
  private static final Map<Long, String> INFINITE_DAYS =
      Map.of(
          LocalDate.of(-5877611, 6, 21).toEpochDay(),
          "infinity",
          LocalDate.of(-5877611, 6, 22).toEpochDay(),
          "-infinity");

  private static final Pattern ISO_DATE =
      Pattern.compile("([+-]?\\d{4,})-(\\d\\d)-(\\d\\d)(?:Z|T(.*))?");
  private static final int LAST_YEAR = 294_276;

  private TemporalConverters() {}

  /** The converter of a logical type, if it is one of these. */
  static @Nullable TextConverter of(String name) {
    return switch (name) {
      case "Date" -> new TextConverter("date", TemporalConverters::date);
      case "Time" -> new TextConverter("time", value -> clock(PayloadReader.number(value) * 1000));
      case "MicroTime" -> new TextConverter("time", value -> clock(PayloadReader.number(value)));
      case "NanoTime" ->
          new TextConverter("time", value -> clock(PayloadReader.number(value) / 1000));
      case "Timestamp" -> new TextConverter("timestamp", value -> timestamp(value, 1_000));
      case "MicroTimestamp" -> new TextConverter("timestamp", value -> timestamp(value, 1_000_000));
      case "NanoTimestamp" ->
          new TextConverter("timestamp", value -> timestamp(value, 1_000_000_000));
      case "IsoDate" -> new TextConverter("date", TemporalConverters::iso);
      case "IsoTime" -> new TextConverter("time", Object::toString);
      case "IsoTimestamp" -> new TextConverter("timestamp", TemporalConverters::iso);
      case "ZonedTimestamp" -> new TextConverter("timestamptz", TemporalConverters::iso);
      case "ZonedTime" -> new TextConverter("timetz", Object::toString);
      case "MicroDuration" ->
          new TextConverter("interval", value -> clock(PayloadReader.number(value)));
      case "Interval" -> new TextConverter("interval", Object::toString);
      case "StructuredDate" -> new TextConverter("date", value -> structuredDay(value, ""));
      case "StructuredTime" -> new TextConverter("time", TemporalConverters::structuredClock);
      case "StructuredZonedTime" ->
          new TextConverter("timetz", value -> structuredClock(value) + zone(value));
      case "StructuredTimestamp" ->
          new TextConverter("timestamp", value -> structuredDay(value, structuredClock(value)));
      case "StructuredZonedTimestamp" ->
          new TextConverter(
              "timestamptz", value -> structuredDay(value, structuredClock(value) + zone(value)));
      case "StructuredDuration" ->
          new TextConverter("interval", TemporalConverters::structuredDuration);
      default -> null;
    };
  }

  @SuppressWarnings("JavaUtilDate") // Connect's converters use java.util.Date.
  private static String date(Object value) {
    long days =
        value instanceof java.util.Date date
            ? Math.floorDiv(date.getTime(), MICROS_PER_DAY / 1000)
            : PayloadReader.number(value);
    String infinite = INFINITE_DAYS.get(days);
    return infinite != null ? infinite : day(LocalDate.ofEpochDay(days), "");
  }

  private static String timestamp(Object value, long perSecond) {
    long ticks = PayloadReader.number(value);
    if (ticks >= INFINITY || ticks <= MINUS_INFINITY) {
      return ticks > 0 ? "infinity" : "-infinity";
    }
    long perDay = perSecond * 86_400;
    long ofDay = Math.floorMod(ticks, perDay);
    return day(
        LocalDate.ofEpochDay(Math.floorDiv(ticks, perDay)),
        clock(perSecond == 1_000 ? ofDay * 1_000 : ofDay / (perSecond / 1_000_000)));
  }

  private static String day(LocalDate date, String time) {
    return day(date.getYear(), date.getMonthValue(), date.getDayOfMonth(), time);
  }

  /** The year 0 of ISO 8601 is 1 BC. */
  private static String day(long year, long month, long day, String time) {
    return padded(year > 0 ? year : 1 - year, 4)
        + "-"
        + padded(month, 2)
        + "-"
        + padded(day, 2)
        + (time.isEmpty() ? "" : " " + time)
        + (year > 0 ? "" : " BC");
  }

  private static String clock(long signedMicros) {
    long micros = Math.abs(signedMicros);
    long seconds = micros / 1_000_000;
    return (signedMicros < 0 ? "-" : "")
        + padded(seconds / 3600, 2)
        + ":"
        + padded(seconds / 60 % 60, 2)
        + ":"
        + padded(seconds % 60, 2)
        + "."
        + padded(micros % 1_000_000, 6);
  }

  private static String padded(long number, int digits) {
    String text = Long.toString(number);
    return "0".repeat(Math.max(0, digits - text.length())) + text;
  }

  private static String iso(Object value) {
    Matcher parts = ISO_DATE.matcher(value.toString());
    if (!parts.matches()) {
      return value.toString();
    }
    long year = Long.parseLong(parts.group(1));
    int month = Integer.parseInt(parts.group(2));
    int day = Integer.parseInt(parts.group(3));
    if (parts.group(4) == null) {
      return date(LocalDate.of((int) year, month, day).toEpochDay());
    }
    return Math.abs(year) >= LAST_YEAR + 1
        ? (year > 0 ? "infinity" : "-infinity")
        : day(year, month, day, parts.group(4));
  }

  private static String structuredDay(Object value, String time) {
    Object special = PayloadReader.get(value, "specialValue");
    if (special != null) {
      return special.equals("POSITIVE_INFINITY") ? "infinity" : "-infinity";
    }
    return day(
        PayloadReader.number(value, "year"),
        PayloadReader.number(value, "month"),
        PayloadReader.number(value, "day"),
        time);
  }

  private static String structuredClock(Object value) {
    return clock(micros(value, "hour", "minute", "second"));
  }

  private static long micros(Object value, String hours, String minutes, String seconds) {
    return ((PayloadReader.number(value, hours) * 60 + PayloadReader.number(value, minutes)) * 60
                + PayloadReader.number(value, seconds))
            * 1_000_000
        + PayloadReader.number(value, "nanos") / 1000;
  }

  private static String zone(Object value) {
    return ZoneOffset.ofTotalSeconds((int) PayloadReader.number(value, "offsetSeconds")).getId();
  }

  private static String structuredDuration(Object value) {
    return PayloadReader.number(value, "years")
        + " years "
        + PayloadReader.number(value, "months")
        + " mons "
        + PayloadReader.number(value, "days")
        + " days "
        + clock(micros(value, "hours", "minutes", "seconds"));
  }
}
