package io.lockstep.scheduler.batch;

import io.lockstep.protocol.QualifiedName;
import io.lockstep.protocol.Row;
import io.lockstep.protocol.TableSchema;
import java.util.ArrayList;
import java.util.List;
import org.jspecify.annotations.Nullable;

/**
 * A table schema, with what the scheduler needs to tell its rows apart. There is one for each
 * schema.
 */
public final class KeyedTable {
  private final TableSchema schema;
  private final int[] identifying;
  private final int[] conflicting;
  private final int nameHash;

  public KeyedTable(TableSchema schema) {
    this.schema = schema;
    this.nameHash = schema.table().hashCode();
    this.identifying = schema.identifying().stream().mapToInt(i -> i).toArray();
    boolean byPrimaryKey =
        schema.identity() == TableSchema.Identity.FULL && !schema.primaryKey().isEmpty();
    this.conflicting =
        byPrimaryKey ? schema.primaryKey().stream().mapToInt(i -> i).toArray() : identifying;
  }

  public TableSchema schema() {
    return schema;
  }

  public QualifiedName name() {
    return schema.table();
  }

  /** Whether equal rows may repeat, so that a change means any one of them. */
  public boolean isMultiset() {
    return schema.identity() == TableSchema.Identity.FULL;
  }

  boolean isAppendOnly() {
    return identifying.length == 0;
  }

  /** Whether a conflict key belongs to at most one row, so moves between rows need an order. */
  boolean hasUniqueKeys() {
    return !isMultiset() || !schema.primaryKey().isEmpty();
  }

  /** A map key of the row's identifying values. Equal for two rows exactly when their text is. */
  public Object identity(Row row) {
    if (identifying.length == 1) {
      String value = row.get(identifying[0]);
      return value == null ? List.of() : value;
    }
    List<@Nullable String> values = new ArrayList<>(identifying.length);
    for (int column : identifying) {
      values.add(row.get(column));
    }
    return values;
  }

  /** A hash that two changes share if they may touch the same row. A collision only costs time. */
  long conflictKey(Row row) {
    long hash = nameHash;
    for (int column : conflicting) {
      hash = (hash + row.hash(column)) * 0x9E3779B97F4A7C15L;
      hash ^= hash >>> 29;
    }
    return hash;
  }
}
