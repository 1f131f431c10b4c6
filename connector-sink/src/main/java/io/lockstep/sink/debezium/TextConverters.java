package io.lockstep.sink.debezium;

import static java.nio.charset.StandardCharsets.UTF_8;
import static java.util.Objects.requireNonNull;
import static java.util.stream.Collectors.joining;
import static java.util.stream.Collectors.toSet;

import io.lockstep.sink.config.SinkConfig;
import java.math.BigDecimal;
import java.math.BigInteger;
import java.util.Base64;
import java.util.BitSet;
import java.util.HexFormat;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.UUID;
import java.util.function.Function;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * Chooses each column's converter. The target's type settles what the schema does not, such as
 * hstore from JSON.
 */
final class TextConverters {
  /** The types whose values mean the same in JSON with no schema, whatever Debezium's modes are. */
  private static final Set<String> SELF_EVIDENT =
      Set.of(
          "bool",
          "int2",
          "int4",
          "int8",
          "oid",
          "float4",
          "float8",
          "text",
          "varchar",
          "bpchar",
          "citext",
          "uuid",
          "json",
          "jsonb",
          "xml",
          "inet",
          "cidr",
          "macaddr",
          "timestamptz",
          "timetz");

  private static final Map<String, String> SPECIAL_DECIMALS =
      Map.of("NAN", "NaN", "POSITIVE_INFINITY", "Infinity", "NEGATIVE_INFINITY", "-Infinity");

  private final SinkConfig.BinaryMode binary;
  private final byte[] placeholder;
  private final String placeholderText;

  TextConverters(SinkConfig config) {
    this.binary = config.debezium().binaryMode();

    String given = config.debezium().placeholder();
    this.placeholder =
        given.startsWith("hex:")
            ? HexFormat.of().parseHex(given.substring(4))
            : given.getBytes(UTF_8);
    this.placeholderText = new String(placeholder, UTF_8);
  }

  /**
   * The converter for values of that schema.
   *
   * @param target the name of the target column's type, or nothing if there is no such column
   * @throws IllegalArgumentException with the cause and the remedy, if there is none
   */
  TextConverter of(ValueSchema schema, String target) {
    TextConverter special =
        Optional.ofNullable(TemporalConverters.of(schema.name()))
            .orElse(GeometryConverters.of(schema.name(), target));
    return special != null ? special : logical(schema, target);
  }

  private TextConverter logical(ValueSchema schema, String target) {
    return switch (schema.name()) {
      case "Decimal" ->
          new TextConverter("numeric", value -> decimal(value, schema.parameter("scale", 0)));
      case "VariableScaleDecimal" ->
          new TextConverter(
              "numeric",
              value ->
                  decimal(
                      PayloadReader.get(value, "value"),
                      (int) PayloadReader.number(value, "scale")));
      case "Bits" ->
          new TextConverter(
              "varbit",
              value -> bits(value, target.equals("bit") ? schema.parameter("length", 1) : 0));
      case "Json" ->
          new TextConverter("json", target.equals("hstore") ? this::hstore : Object::toString);
      case "Uuid", "Xml", "Tsvector", "TsVector" ->
          new TextConverter(schema.name().toLowerCase(Locale.ROOT), Object::toString);
      case "DoubleVector", "FloatVector" -> new TextConverter("vector", Object::toString);
      default -> plain(schema, target);
    };
  }

  private TextConverter plain(ValueSchema schema, String target) {
    return switch (schema.type()) {
      case "" -> untyped(target);
      case "int8", "int16" -> new TextConverter("int2", Object::toString);
      case "int32" -> new TextConverter("int4", Object::toString);
      case "int64" -> new TextConverter("int8", Object::toString);
      case "float" -> new TextConverter("float4", Object::toString);
      case "double" -> new TextConverter("float8", Object::toString);
      case "boolean" ->
          new TextConverter(
              "bool",
              target.endsWith("bit") ? value -> value.equals(true) ? "1" : "0" : Object::toString);
      case "string" -> new TextConverter("text", string(target));
      // With include.unknown.datatypes, any other type's text comes as bytes.
      case "bytes" ->
          new TextConverter(
              "bytea",
              target.isEmpty() || target.equals("bytea")
                  ? value -> hex(PayloadReader.bytes(value))
                  : value -> new String(PayloadReader.bytes(value), UTF_8));
      case "map" -> new TextConverter("hstore", this::hstore);
      case "array" -> array(of(requireNonNull(schema.items()), target.replaceFirst("^_", "")));
      default ->
          throw new IllegalArgumentException(
              "has the type "
                  + schema.name()
                  + ", which the sink cannot read. Leave it out with column.exclude.list");
    };
  }

  private static TextConverter untyped(String target) {
    if (!SELF_EVIDENT.contains(target)) {
      throw new IllegalArgumentException(
          "comes with no schema, which "
              + (target.isEmpty()
                  ? "the sink needs to create it"
                  : "a value of type " + target + " needs")
              + ". Set value.converter.schemas.enable=true on Debezium, and load again into new topics");
    }
    return new TextConverter(target, Object::toString);
  }

  private Function<Object, String> string(String target) {
    if (target.equals("numeric")) {
      return value -> SPECIAL_DECIMALS.getOrDefault(value.toString(), value.toString());
    }
    if (!target.equals("bytea")) {
      return Object::toString;
    }
    Function<String, byte[]> decoder =
        switch (binary) {
          case HEX -> HexFormat.of()::parseHex;
          case BASE64 -> Base64.getDecoder()::decode;
          case BASE64_URL_SAFE -> Base64.getUrlDecoder()::decode;
          case BYTES ->
              throw new IllegalArgumentException(
                  "comes as text, and is bytea on the target. Give the sink the same binary.handling.mode as Debezium");
        };
    return value ->
        hex(value.equals(placeholderText) ? placeholder : decoder.apply(value.toString()));
  }

  private static TextConverter array(TextConverter items) {
    return new TextConverter(
        "_" + items.type(),
        value ->
            ((List<?>) value)
                .stream()
                    .map(item -> item == null ? "NULL" : quoted(items.text().apply(item)))
                    .collect(joining(",", "{", "}")));
  }

  private String hstore(Object value) {
    Object pairs =
        value.equals(placeholderText)
            ? Map.of(value, value)
            : value instanceof String json ? PayloadReader.parse(json) : value;
    return ((Map<?, ?>) requireNonNull(pairs))
        .entrySet().stream()
            .map(
                pair ->
                    quoted(pair.getKey().toString())
                        + "=>"
                        + (pair.getValue() == null ? "NULL" : quoted(pair.getValue().toString())))
            .collect(joining(","));
  }

  private static String quoted(String text) {
    return '"' + text.replace("\\", "\\\\").replace("\"", "\\\"") + '"';
  }

  private static String hex(byte[] bytes) {
    return "\\x" + HexFormat.of().formatHex(bytes);
  }

  private static String decimal(@Nullable Object value, int scale) {
    if (value instanceof Number || value instanceof PayloadReader.Numeral) {
      return value.toString();
    }
    return new BigDecimal(new BigInteger(PayloadReader.bytes(value)), scale).toPlainString();
  }

  private static String bits(Object value, int length) {
    BitSet bits = BitSet.valueOf(PayloadReader.bytes(value));
    StringBuilder text = new StringBuilder();
    for (int bit = Math.max(length, bits.length()) - 1; bit >= 0; bit--) {
      text.append(bits.get(bit) ? '1' : '0');
    }
    return text.toString();
  }

  /** The texts that Debezium's placeholder for an unchanged TOAST value may be converted to. */
  Set<String> placeholders(TextConverter converter) {
    String numbers =
        IntStream.range(0, placeholder.length)
            .mapToObj(i -> quoted(Byte.toString(placeholder[i])))
            .collect(joining(","));
    if (!converter.type().startsWith("_")) {
      return Set.of(placeholderText, hex(placeholder), hstore(placeholderText));
    }
    return Stream.of(
            quoted(placeholderText),
            quoted(hex(placeholder)),
            numbers,
            quoted(UUID.nameUUIDFromBytes(placeholder).toString()))
        .map(items -> "{" + items + "}")
        .collect(toSet());
  }
}
