package io.lockstep.sink.debezium;

import static java.util.stream.Collectors.joining;

import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.util.ArrayList;
import java.util.HexFormat;
import java.util.List;
import java.util.Locale;
import java.util.Set;
import org.jspecify.annotations.Nullable;

/** Converters for geometric values. */
final class GeometryConverters {
  private GeometryConverters() {}

  /** The converter of a logical type for a column of the target's type, if it is one of these. */
  static @Nullable TextConverter of(String name, String target) {
    return switch (name) {
      case "Point" -> new TextConverter("point", GeometryConverters::point);
      case "Circle" ->
          new TextConverter(
              "circle",
              value ->
                  "<"
                      + point(PayloadReader.get(value, "center"))
                      + ","
                      + PayloadReader.get(value, "radius")
                      + ">");
      case "Line" ->
          new TextConverter(
              "line",
              value ->
                  "{"
                      + PayloadReader.get(value, "a")
                      + ","
                      + PayloadReader.get(value, "b")
                      + ","
                      + PayloadReader.get(value, "c")
                      + "}");
      case "Geometry", "Geography" ->
          new TextConverter(
              name.toLowerCase(Locale.ROOT),
              Set.of("box", "lseg", "path", "polygon").contains(target)
                  ? value -> builtIn(value, target)
                  : GeometryConverters::postgis);
      default -> null;
    };
  }

  private static String point(@Nullable Object value) {
    return "(" + PayloadReader.get(value, "x") + "," + PayloadReader.get(value, "y") + ")";
  }

  private static String postgis(Object value) {
    Object srid = PayloadReader.get(value, "srid");
    return (srid == null ? "" : "SRID=" + srid + ";")
        + HexFormat.of().formatHex(PayloadReader.bytes(PayloadReader.get(value, "wkb")));
  }

  /**
   * Debezium sends these as a line string, or as a polygon of one closed ring, in well-known
   * binary.
   */
  private static String builtIn(Object value, String type) {
    ByteBuffer wkb = ByteBuffer.wrap(PayloadReader.bytes(PayloadReader.get(value, "wkb")));
    wkb.order(wkb.get() == 0 ? ByteOrder.BIG_ENDIAN : ByteOrder.LITTLE_ENDIAN);
    boolean ring = wkb.getInt() == 3;
    if (ring) {
      wkb.getInt();
    }
    List<String> points = new ArrayList<>();
    for (int left = wkb.getInt() - (ring ? 1 : 0); left > 0; left--) {
      points.add("(" + wkb.getDouble() + "," + wkb.getDouble() + ")");
    }
    if (type.equals("box")) {
      return points.get(0) + "," + points.get(2);
    }
    boolean closed =
        ring || "true".equals(PayloadReader.get(PayloadReader.get(value, "extensions"), "closed"));
    return points.stream().collect(joining(",", closed ? "(" : "[", closed ? ")" : "]"));
  }
}
