package io.lockstep.sink.decode;

import com.fasterxml.jackson.core.io.SerializedString;
import io.lockstep.protocol.TableSchema;
import java.util.HashMap;
import java.util.Map;

/** The names that a table schema's columns have in an envelope. */
final class FieldIndex {
  private final SerializedString[] names;
  private final Map<String, Integer> indexes = new HashMap<>();

  FieldIndex(TableSchema schema) {
    names =
        schema.columns().stream()
            .map(column -> new SerializedString(column.field()))
            .toArray(SerializedString[]::new);
    for (int i = 0; i < names.length; i++) {
      indexes.put(name(i), i);
    }
  }

  int size() {
    return names.length;
  }

  String name(int index) {
    return names[index].getValue();
  }

  SerializedString token(int index) {
    return names[index];
  }

  /** The field's index, or -1 for one that a transform added. */
  int indexOf(String name) {
    return indexes.getOrDefault(name, -1);
  }

  static IllegalArgumentException retyped(String field) {
    return new IllegalArgumentException(
        "its field '" + field + "' is not text, an integer or a boolean");
  }

  static IllegalArgumentException lacking(String field) {
    return new IllegalArgumentException("it has no field '" + field + "'");
  }
}
