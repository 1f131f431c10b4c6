package io.lockstep.sink.decode;

import static java.util.Objects.requireNonNullElse;

import com.fasterxml.jackson.core.JsonFactory;
import com.fasterxml.jackson.core.StreamReadConstraints;
import com.fasterxml.jackson.jr.ob.JSON;
import io.lockstep.protocol.packed.PackedFormat;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.util.Base64;
import java.util.Collection;
import java.util.Map;
import org.apache.kafka.common.utils.Utils;
import org.apache.kafka.connect.data.Field;
import org.apache.kafka.connect.data.Struct;
import org.jspecify.annotations.Nullable;

/** Looks into a record's value, whichever converter made it: raw JSON, a map or a struct. */
public final class RecordValues {
  public static final JsonFactory JSON_PARSERS =
      JsonFactory.builder()
          .streamReadConstraints(
              StreamReadConstraints.builder()
                  .maxStringLength(Integer.MAX_VALUE)
                  .maxNumberLength(Integer.MAX_VALUE)
                  .build())
          .build();

  private static final JSON TREES = JSON.builder(JSON_PARSERS).build();
  private static final int OBJECT_BYTES = 48;

  private RecordValues() {}

  /**
   * The text at a path of fields, or null if there is none. This is too slow for rows.
   *
   * @throws IllegalArgumentException if the value is not structured
   */
  public static @Nullable String text(@Nullable Object value, String... path) {
    return at(value, path) instanceof String text ? text : null;
  }

  /**
   * The bytes of a packed record. JSON has them in base64.
   *
   * @throws IllegalArgumentException if the value has none
   */
  public static byte[] packed(@Nullable Object value) {
    if (value instanceof byte[] raw && PackedFormat.isPacked(raw)) {
      return raw;
    }
    Object field = at(value, PackedFormat.FIELD);
    if (field instanceof byte[] raw) {
      return raw;
    } else if (field instanceof ByteBuffer buffer) {
      return Utils.toArray(buffer);
    } else if (field instanceof String base64) {
      return Base64.getDecoder().decode(base64);
    }
    throw FieldIndex.lacking(PackedFormat.FIELD);
  }

  private static @Nullable Object at(@Nullable Object value, String... path) {
    Object at =
        value == null
            ? null
            : unwrap(value instanceof byte[] || value instanceof String ? parse(value) : value);
    for (String name : path) {
      at = at != null && has(at, name) ? field(at, name) : null;
    }
    return at;
  }

  private static Object parse(Object json) {
    try {
      return requireNonNullElse(TREES.mapFrom(json), Map.of());
    } catch (IOException e) {
      throw JsonEnvelopeParser.notJson();
    }
  }

  /** The payload of JSON that was written with its schema and read without. */
  static Object unwrap(Object value) {
    return value instanceof Map<?, ?> map
            && map.size() == 2
            && map.containsKey("schema")
            && map.get("payload") instanceof Map<?, ?> payload
        ? payload
        : value;
  }

  private static boolean has(Object parent, String name) {
    return parent instanceof Struct struct
        ? struct.schema().field(name) != null
        : parent instanceof Map<?, ?> map && map.containsKey(name);
  }

  static @Nullable Object field(Object parent, String name) {
    if (!has(parent, name)) {
      throw FieldIndex.lacking(name);
    }
    return parent instanceof Struct struct
        ? struct.getWithoutDefault(name)
        : ((Map<?, ?>) parent).get(name);
  }

  /** About how much memory a value takes. */
  public static int bytes(@Nullable Object value) {
    if (value == null) {
      return 0;
    }
    int bytes = OBJECT_BYTES;
    if (value instanceof byte[] raw) {
      bytes += raw.length;
    } else if (value instanceof String text) {
      bytes += text.length();
    } else if (value instanceof Struct struct) {
      for (Field field : struct.schema().fields()) {
        bytes += 8 + bytes(struct.get(field));
      }
    } else if (value instanceof Map<?, ?> map) {
      bytes += map.size() * OBJECT_BYTES + bytes(map.values());
    } else if (value instanceof Collection<?> items) {
      for (Object item : items) {
        bytes += bytes(item);
      }
    }
    return bytes;
  }
}
