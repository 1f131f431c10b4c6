package io.lockstep.protocol;

import com.fasterxml.jackson.jr.ob.JSON;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.function.Function;
import org.jspecify.annotations.Nullable;

/**
 * A parsed JSON value that is checked as it is used. A value of another type than the one asked for
 * is an {@link IllegalArgumentException}.
 */
public record JsonValue(@Nullable Object value) {
  public static JsonValue parse(String text) {
    try {
      return new JsonValue(JSON.std.anyFrom(text));
    } catch (IOException e) {
      throw new IllegalArgumentException("it is not JSON", e);
    }
  }

  /** Prints maps, collections, strings, numbers and booleans. */
  public static String write(Object value) {
    try {
      return JSON.std.asString(value);
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
  }

  public <T> T as(Class<T> type) {
    if (value == null || !type.isInstance(value)) {
      throw new IllegalArgumentException(
          "its JSON has another value where a " + type.getSimpleName() + " belongs");
    }
    return type.cast(value);
  }

  public JsonValue get(String field) {
    return new JsonValue(as(Map.class).get(field));
  }

  public JsonValue at(int index) {
    return new JsonValue(as(List.class).get(index));
  }

  public String text() {
    return as(String.class);
  }

  public @Nullable String textOrNull() {
    return value == null ? null : text();
  }

  public long number() {
    return as(Number.class).longValue();
  }

  /** Reads each item of an array. */
  public <T> List<T> each(Function<JsonValue, T> reader) {
    List<?> items = as(List.class);
    return items.stream().map(item -> reader.apply(new JsonValue(item))).toList();
  }

  /** Reads an object whose values are all strings. */
  public Map<String, String> texts() {
    Map<?, ?> fields = as(Map.class);
    Map<String, String> texts = new LinkedHashMap<>();
    fields.forEach((name, each) -> texts.put(String.valueOf(name), new JsonValue(each).text()));
    return texts;
  }
}
