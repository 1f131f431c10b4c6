package io.lockstep.scheduler;

import io.lockstep.protocol.Name;
import io.lockstep.protocol.Shape;
import java.util.ArrayList;
import java.util.List;
import java.util.Objects;
import org.jspecify.annotations.Nullable;

/** A shape, with what the scheduler needs to tell its rows apart. There is one for each shape. */
public final class Table {
  private final Shape shape;
  private final int[] identifying;
  private final int[] conflicting;
  private final int nameHash;

  public Table(Shape shape) {
    this.shape = shape;
    this.nameHash = shape.table().hashCode();
    this.identifying = shape.identifying().stream().mapToInt(i -> i).toArray();
    boolean byPrimaryKey = shape.identity() == Shape.Identity.FULL && !shape.primaryKey().isEmpty();
    this.conflicting =
        byPrimaryKey ? shape.primaryKey().stream().mapToInt(i -> i).toArray() : identifying;
  }

  public Shape shape() {
    return shape;
  }

  public Name name() {
    return shape.table();
  }

  /** Whether equal rows may repeat, so that a change means any one of them. */
  public boolean isMultiset() {
    return shape.identity() == Shape.Identity.FULL;
  }

  boolean isAppendOnly() {
    return identifying.length == 0;
  }

  /** Whether a conflict key belongs to at most one row, so that handing it on has an order. */
  boolean hasUniqueKeys() {
    return !isMultiset() || !shape.primaryKey().isEmpty();
  }

  /** What a change finds its row by. Equal for two rows exactly when their text is. */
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
      hash = (hash + Objects.hashCode(row.get(column))) * 0x9E3779B97F4A7C15L;
      hash ^= hash >>> 29;
    }
    return hash;
  }
}
