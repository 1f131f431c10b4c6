package io.lockstep.postgres.catalog;

import io.lockstep.protocol.Column;
import java.util.Map;
import java.util.Set;

/**
 * Decides whether one type can store every value of another. Both are base types, with no domain
 * over them.
 */
public final class TypeCompatibility {
  private static final String BUILT_IN = "pg_catalog";
  private static final int HEADER = 4;
  private static final Map<String, Integer> INTEGER_DIGITS =
      Map.of("int2", 5, "int4", 10, "int8", 19);

  private TypeCompatibility() {}

  public static boolean holds(Column.Type outer, Column.Type inner) {
    String wide = outer.name().name();
    String narrow = inner.name().name();
    boolean outerBuiltIn = outer.name().schema().equals(BUILT_IN);
    if (outerBuiltIn && isAnyText(wide, outer.modifier())) {
      return true;
    }
    if (!outerBuiltIn || !inner.name().schema().equals(BUILT_IN)) {
      return !outerBuiltIn
          && !inner.name().schema().equals(BUILT_IN)
          && wide.equals(narrow)
          && (outer.modifier() == -1 || outer.modifier() == inner.modifier());
    }
    boolean arrays = wide.startsWith("_") && narrow.startsWith("_");
    return holds(
        arrays ? wide.substring(1) : wide,
        outer.modifier(),
        arrays ? narrow.substring(1) : narrow,
        inner.modifier());
  }

  private static boolean isAnyText(String type, int modifier) {
    return type.equals("text") || (type.equals("varchar") && modifier == -1);
  }

  private static boolean holds(String wide, int wideModifier, String narrow, int narrowModifier) {
    Integer digits = INTEGER_DIGITS.get(narrow);
    if (digits != null && wide.equals("numeric")) {
      return wideModifier == -1
          || (scale(wideModifier) >= 0 && wholeDigits(wideModifier) >= digits);
    }
    if (digits != null && INTEGER_DIGITS.containsKey(wide)) {
      return INTEGER_DIGITS.getOrDefault(wide, 0) >= digits;
    }
    if (!wide.equals(narrow)) {
      return (wide.equals("float8") && narrow.equals("float4"))
          || (isAnyText(wide, wideModifier) && Set.of("text", "varchar", "bpchar").contains(narrow))
          || (wide.equals("varbit")
              && narrow.equals("bit")
              && isAtLeast(wideModifier, narrowModifier));
    }
    return switch (wide) {
      case "varchar", "varbit" -> isAtLeast(wideModifier, narrowModifier);
      case "time", "timetz", "timestamp", "timestamptz" ->
          fractionDigits(wideModifier) >= fractionDigits(narrowModifier);
      case "interval" ->
          wideModifier == -1
              || (wideModifier >> 16 == narrowModifier >> 16
                  && (wideModifier & 0xFFFF) >= (narrowModifier & 0xFFFF));
      case "numeric" ->
          wideModifier == -1
              || (narrowModifier != -1
                  && scale(wideModifier) >= scale(narrowModifier)
                  && wholeDigits(wideModifier) >= wholeDigits(narrowModifier));
      default -> wideModifier == -1 || wideModifier == narrowModifier;
    };
  }

  private static boolean isAtLeast(int length, int otherLength) {
    return length == -1 || (otherLength != -1 && length >= otherLength);
  }

  private static int fractionDigits(int modifier) {
    return modifier == -1 ? 6 : modifier;
  }

  /** A numeric's scale is a signed number of 11 bits. */
  private static int scale(int modifier) {
    return (((modifier - HEADER) & 0x7FF) ^ 0x400) - 0x400;
  }

  private static int wholeDigits(int modifier) {
    return ((modifier - HEADER) >> 16) - scale(modifier);
  }
}
