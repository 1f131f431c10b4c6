package io.lockstep.sink.config;

import io.lockstep.protocol.Column;
import io.lockstep.protocol.QualifiedName;
import java.util.List;
import java.util.Optional;
import org.jspecify.annotations.Nullable;

/** Finds what stock Debezium would silently lose or change, given its settings. */
public final class DebeziumLosses {
  /** The settings that decide it. */
  public static final List<String> SETTINGS =
      List.of(
          "skipped.operations",
          "decimal.handling.mode",
          "interval.handling.mode",
          "time.precision.mode",
          "binary.handling.mode",
          "unavailable.value.placeholder",
          "include.unknown.datatypes",
          "value.converter.replace.null.with.default",
          "value.converter.ignore.default.for.nullables");

  /** How a message about losses ends. */
  public static final String REMEDY =
      "Give the sink Debezium's settings, each with 'debezium.' before its name, as lockstep deploy does. Records from before a setting was changed still have its losses."
          + " Or move to LockstepSourceConnector, or set debezium.losses=accept";

  private final SinkConfig.Debezium config;

  public DebeziumLosses(SinkConfig.Debezium config) {
    this.config = config;
  }

  private boolean has(String setting, String value) {
    return value.equals(config.producer().get(setting));
  }

  /** What every table loses. */
  public Optional<String> ofStream() {
    return unlessAccepted(
        has("skipped.operations", "none")
            ? null
            : "truncates are left out, unless Debezium has skipped.operations=none");
  }

  /**
   * What a column loses.
   *
   * @param type its type, under any domains
   * @param mayDefault whether it may be NULL, and may have a default
   */
  public Optional<String> ofColumn(String name, Column.Type type, boolean mayDefault) {
    String loss = mayDefault ? ofNull() : null;
    return unlessAccepted(loss != null ? loss : ofType(type))
        .map(text -> "in column " + QualifiedName.quote(name) + ", " + text);
  }

  /** What is lost of a column that the records do not have. */
  public Optional<String> ofAbsentColumn(String name, Column.Type type) {
    boolean unknown =
        !type.name().schema().equals("pg_catalog") || type.name().name().endsWith("multirange");
    return unlessAccepted(
        unknown && !has("include.unknown.datatypes", "true")
            ? "column %s is not in the records, as a composite or a multirange is not without include.unknown.datatypes=true (if only the target has it, put it in column.exclude.list)"
                .formatted(QualifiedName.quote(name))
            : null);
  }

  private Optional<String> unlessAccepted(@Nullable String loss) {
    return Optional.ofNullable(config.losses() == SinkConfig.Losses.ACCEPT ? null : loss);
  }

  private @Nullable String ofNull() {
    if (!has("value.converter.replace.null.with.default", "false")
        && !has("value.converter.ignore.default.for.nullables", "true")) {
      return "NULL becomes the default, unless Debezium names its own value.converter and has value.converter.replace.null.with.default=false";
    }
    return config.jsonConverter() && !config.keepsNulls()
        ? "NULL becomes the default, unless this sink's value.converter is ByteArrayConverter or has replace.null.with.default=false"
        : null;
  }

  private @Nullable String ofType(Column.Type type) {
    String name = type.name().name();
    if (name.startsWith("_")) {
      return "an array loses its lower bound, and one of several dimensions its values, whatever the settings";
    }
    return switch (name) {
      case "numeric" ->
          has("decimal.handling.mode", "string")
              ? null
              : "NaN becomes NULL or digits are lost, unless Debezium has decimal.handling.mode=string";
      case "money" ->
          has("decimal.handling.mode", "double")
              ? "digits are lost under decimal.handling.mode=double"
              : null;
      case "interval" ->
          has("interval.handling.mode", "string")
              ? null
              : "months and days become microseconds, unless Debezium has interval.handling.mode=string";
      case "time", "timestamp" ->
          has("time.precision.mode", "connect") && (type.modifier() < 0 || type.modifier() > 3)
              ? "microseconds are lost under time.precision.mode=connect"
              : null;
      case "float4", "float8" ->
          config.jsonConverter()
              ? "NaN and the infinities become 0, unless this sink's value.converter is ByteArrayConverter"
              : null;
      case "timetz" -> "the zone is lost, whatever the settings";
      case "varbit" -> "leading zeros are lost, whatever the settings";
      default -> null;
    };
  }
}
