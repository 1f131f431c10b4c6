package io.lockstep.sink.debezium;

import static java.util.Objects.requireNonNullElse;

import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import org.apache.kafka.connect.data.Schema;
import org.jspecify.annotations.Nullable;

/**
 * A value's schema, whether it came as JSON or from a converter.
 *
 * @param type Connect's type as JSON schemas spell it, or nothing if the value came without a
 *     schema
 * @param name its logical type without the package, or nothing
 * @param items an array's elements
 * @param fallback its default
 */
record ValueSchema(
    String type,
    String name,
    Map<String, String> parameters,
    boolean optional,
    @Nullable Object fallback,
    @Nullable ValueSchema items,
    Map<String, ValueSchema> fields) {
  static final ValueSchema UNTYPED = new ValueSchema("", "", Map.of(), true, null, null, Map.of());

  static ValueSchema of(Schema schema) {
    Map<String, ValueSchema> fields = new LinkedHashMap<>();
    if (schema.type() == Schema.Type.STRUCT) {
      schema.fields().forEach(field -> fields.put(field.name(), of(field.schema())));
    }
    String type =
        switch (schema.type()) {
          case FLOAT32 -> "float";
          case FLOAT64 -> "double";
          default -> schema.type().getName();
        };
    return new ValueSchema(
        type,
        simple(schema.name()),
        requireNonNullElse(schema.parameters(), Map.of()),
        schema.isOptional(),
        schema.defaultValue(),
        schema.type() == Schema.Type.ARRAY ? of(schema.valueSchema()) : null,
        fields);
  }

  /** Reads what {@code JsonConverter} writes. */
  static ValueSchema of(Map<?, ?> json) {
    Map<String, ValueSchema> fields = new LinkedHashMap<>();
    if (json.get("fields") instanceof List<?> list) {
      list.forEach(
          field ->
              fields.put(String.valueOf(PayloadReader.get(field, "field")), of((Map<?, ?>) field)));
    }
    Map<String, String> parameters = new HashMap<>();
    if (json.get("parameters") instanceof Map<?, ?> given) {
      given.forEach((key, value) -> parameters.put(key.toString(), String.valueOf(value)));
    }
    return new ValueSchema(
        String.valueOf(json.get("type")),
        simple((String) json.get("name")),
        parameters,
        Boolean.TRUE.equals(json.get("optional")),
        json.get("default"),
        json.get("items") instanceof Map<?, ?> items ? of(items) : null,
        fields);
  }

  private static String simple(@Nullable String name) {
    return name == null ? "" : name.substring(name.lastIndexOf('.') + 1);
  }

  int parameter(String key, int otherwise) {
    String value = parameters.get(key);
    return value == null ? otherwise : Integer.parseInt(value);
  }
}
