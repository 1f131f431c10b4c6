package io.lockstep.sink.debezium;

import static java.nio.charset.StandardCharsets.UTF_8;
import static java.util.Objects.requireNonNull;
import static java.util.Objects.requireNonNullElse;

import com.fasterxml.jackson.core.JsonParser;
import com.fasterxml.jackson.core.JsonToken;
import io.lockstep.sink.decode.RecordValues;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Base64;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.function.Supplier;
import org.apache.kafka.connect.data.Field;
import org.apache.kafka.connect.data.Struct;
import org.jspecify.annotations.Nullable;

/**
 * Opens the keys, or the values, of one topic, whichever converter made them. Raw JSON repeats its
 * schema in every record, so a schema is parsed once and then recognised by its bytes.
 */
final class PayloadReader {
  private static final int REMEMBERED = 8;
  private static final byte[] WITH_SCHEMA = "{\"schema\":{".getBytes(UTF_8);

  /**
   * A value and its schema. Equal schemas that come one after another are one object. An envelope's
   * payload may have only its rows.
   */
  record Document(
      ValueSchema valueSchema, @Nullable Object payload, @Nullable EnvelopeMetadata metadata) {
    Document(ValueSchema valueSchema, @Nullable Object payload) {
      this(valueSchema, payload, EnvelopeMetadata.of(payload));
    }
  }

  /** A JSON number as it was written, which is exact and costs no parsing. */
  record Numeral(String text) {
    @Override
    public String toString() {
      return text;
    }
  }

  /** A schema and what it is recognised by. */
  private record Known(Object sign, ValueSchema valueSchema, List<String> names) {}

  private final ArrayDeque<EnvelopeTemplate> templates = new ArrayDeque<>();

  private final ArrayDeque<Known> known = new ArrayDeque<>();

  /**
   * Opens a key or a value.
   *
   * @throws IllegalArgumentException if it is not JSON
   */
  Document open(Object value) {
    try {
      if (value instanceof Struct struct) {
        return new Document(recall(struct.schema(), () -> ValueSchema.of(struct.schema())), struct);
      }
      if (value instanceof byte[] || value instanceof String) {
        return raw(value instanceof byte[] json ? json : value.toString().getBytes(UTF_8));
      }
      return unwrap(value);
    } catch (IOException e) {
      throw new IllegalArgumentException("it is not JSON"); // The cause would quote the row.
    }
  }

  /**
   * The names of a key's columns. A schema that is known has them, so the key itself is not read.
   */
  List<String> keyColumns(Object key) {
    Known schema = key instanceof byte[] json ? recognise(json) : null;
    return schema == null ? names(open(key).payload()) : schema.names();
  }

  private @Nullable Known recognise(byte[] json) {
    for (Known each : known) {
      if (each.sign() instanceof byte[] prefix && startsWith(json, prefix)) {
        return each;
      }
    }
    return null;
  }

  private Document unwrap(@Nullable Object value) {
    if (value instanceof Map<?, ?> map
        && map.size() == 2
        && map.containsKey("payload")
        && map.containsKey("schema")) {
      return new Document(
          map.get("schema") instanceof Map<?, ?> schema
              ? recall(schema, () -> ValueSchema.of(schema))
              : ValueSchema.UNTYPED,
          map.get("payload"));
    }
    return new Document(ValueSchema.UNTYPED, value);
  }

  private ValueSchema recall(Object sign, Supplier<ValueSchema> reader) {
    for (Known each : known) {
      if (each.sign().equals(sign)) {
        return each.valueSchema();
      }
    }
    return remember(sign, reader.get());
  }

  private ValueSchema remember(Object sign, ValueSchema valueSchema) {
    known.addFirst(new Known(sign, valueSchema, List.copyOf(valueSchema.fields().keySet())));
    if (known.size() > REMEMBERED) {
      known.removeLast();
    }
    return valueSchema;
  }

  private Document raw(byte[] json) throws IOException {
    Known schema = recognise(json);
    if (schema != null && schema.sign() instanceof byte[] prefix) {
      try (JsonParser parser =
          RecordValues.JSON_PARSERS.createParser(
              json, prefix.length, json.length - prefix.length)) {
        return payload(schema.valueSchema(), parser, json, prefix.length);
      }
    }
    try (JsonParser parser = RecordValues.JSON_PARSERS.createParser(json)) {
      JsonToken first = parser.nextToken();
      if (!startsWith(json, WITH_SCHEMA)) {
        return unwrap(tree(parser, first));
      }
      parser.nextToken();
      ValueSchema valueSchema =
          ValueSchema.of((Map<?, ?>) requireNonNull(tree(parser, parser.nextToken())));
      if (!"payload".equals(parser.nextFieldName())) {
        throw new IOException();
      }
      JsonToken payload = parser.nextToken();
      return new Document(
          remember(
              Arrays.copyOf(json, (int) parser.currentTokenLocation().getByteOffset()),
              valueSchema),
          tree(parser, payload));
    }
  }

  private static boolean startsWith(byte[] json, byte[] prefix) {
    return json.length > prefix.length
        && Arrays.equals(json, 0, prefix.length, prefix, 0, prefix.length);
  }

  static @Nullable Object parse(String json) {
    try (JsonParser parser = RecordValues.JSON_PARSERS.createParser(json)) {
      return tree(parser, parser.nextToken());
    } catch (IOException e) {
      throw new IllegalArgumentException("it is not JSON");
    }
  }

  /**
   * Reads a payload that begins at an offset. After an envelope's rows, it skips parsing the rest
   * if a template matches.
   */
  private Document payload(ValueSchema valueSchema, JsonParser parser, byte[] json, int offset)
      throws IOException {
    if (parser.nextToken() != JsonToken.START_OBJECT) {
      return new Document(valueSchema, tree(parser, parser.currentToken()));
    }
    Map<String, @Nullable Object> fields = new LinkedHashMap<>();
    int tail = 0;
    for (String name = parser.nextFieldName(); name != null; name = parser.nextFieldName()) {
      if (name.equals("source")
          && fields.size() == 2
          && fields.containsKey("before")
          && fields.containsKey("after")) {
        tail = offset + (int) parser.currentTokenLocation().getByteOffset();
        for (EnvelopeTemplate template : templates) {
          EnvelopeMetadata metadata = template.match(json, tail);
          if (metadata != null) {
            return new Document(valueSchema, fields, metadata);
          }
        }
      }
      fields.put(name, tree(parser, parser.nextToken()));
    }
    Document document = new Document(valueSchema, fields);
    if (tail > 0 && document.metadata() != null) {
      EnvelopeTemplate template = new EnvelopeTemplate(json, tail, document.metadata());
      // A transform may have added fields that look like the numbers' own.
      if (document.metadata().equals(template.match(json, tail))) {
        templates.addFirst(template);
      }
      if (templates.size() > REMEMBERED) {
        templates.removeLast();
      }
    }
    return document;
  }

  private static @Nullable Object tree(JsonParser parser, @Nullable JsonToken token)
      throws IOException {
    if (token == JsonToken.START_OBJECT) {
      Map<String, @Nullable Object> fields = new LinkedHashMap<>();
      for (String name = parser.nextFieldName(); name != null; name = parser.nextFieldName()) {
        fields.put(name, tree(parser, parser.nextToken()));
      }
      return fields;
    }
    if (token == JsonToken.START_ARRAY) {
      List<@Nullable Object> items = new ArrayList<>();
      for (JsonToken next = parser.nextToken();
          next != JsonToken.END_ARRAY;
          next = parser.nextToken()) {
        items.add(tree(parser, next));
      }
      return items;
    }
    return switch (requireNonNullElse(token, JsonToken.VALUE_NULL)) {
      case VALUE_STRING -> parser.getText();
      case VALUE_NUMBER_INT, VALUE_NUMBER_FLOAT -> new Numeral(parser.getText());
      case VALUE_TRUE, VALUE_FALSE -> token == JsonToken.VALUE_TRUE;
      default -> null;
    };
  }

  /** A field of a struct or a map, or null if there is none. A default never takes NULL's place. */
  static @Nullable Object get(@Nullable Object parent, String name) {
    if (parent instanceof Struct struct) {
      return struct.schema().field(name) == null ? null : struct.getWithoutDefault(name);
    }
    return parent instanceof Map<?, ?> map ? map.get(name) : null;
  }

  static List<String> names(@Nullable Object parent) {
    if (parent instanceof Struct struct) {
      return struct.schema().fields().stream().map(Field::name).toList();
    }
    List<String> names = new ArrayList<>();
    if (parent instanceof Map<?, ?> map) {
      map.keySet().forEach(name -> names.add(name.toString()));
    }
    return names;
  }

  /** An integer, which is 0 if it is missing. */
  @SuppressWarnings("JavaUtilDate") // Connect's converters use java.util.Date.
  static long number(@Nullable Object value) {
    if (value instanceof java.util.Date date) {
      return date.getTime();
    }
    return value == null
        ? 0
        : value instanceof Number number ? number.longValue() : Long.parseLong(value.toString());
  }

  static long number(@Nullable Object parent, String name) {
    return number(get(parent, name));
  }

  static byte[] bytes(@Nullable Object value) {
    if (value instanceof ByteBuffer buffer) {
      byte[] bytes = new byte[buffer.remaining()];
      buffer.duplicate().get(bytes);
      return bytes;
    }
    return value instanceof byte[] bytes
        ? bytes
        : Base64.getDecoder().decode(String.valueOf(value));
  }
}
