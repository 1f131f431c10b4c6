package io.lockstep.scheduler.batch;

import java.util.BitSet;
import java.util.List;
import org.jspecify.annotations.Nullable;

/** A row's values as PostgreSQL's text, by index in its shape. Immutable. */
public final class Row {
  private static final BitSet NONE = new BitSet();

  private final @Nullable String[] values;
  private final BitSet absent;

  /** Takes over the array. The {@code absent} columns keep whatever value they have. */
  public Row(@Nullable String[] values, List<Integer> absent) {
    this(values, absent.isEmpty() ? NONE : new BitSet());
    for (int column : absent) {
      this.absent.set(column);
    }
  }

  private Row(@Nullable String[] values, BitSet absent) {
    this.values = values;
    this.absent = absent;
  }

  public @Nullable String get(int column) {
    return values[column];
  }

  public boolean has(int column) {
    return !absent.get(column);
  }

  public Row with(int column, String value) {
    @Nullable String[] changed = values.clone();
    changed[column] = value;
    return new Row(changed, absent);
  }

  /** Equal for two rows that have the same columns. */
  public Object presence() {
    return absent;
  }

  /** This row, with the values that it lacks taken from an earlier version. */
  Row over(Row earlier) {
    if (absent.isEmpty()) {
      return this;
    }
    @Nullable String[] merged = values.clone();
    absent.stream().forEach(column -> merged[column] = earlier.values[column]);
    BitSet stillAbsent = (BitSet) absent.clone();
    stillAbsent.and(earlier.absent);
    return new Row(merged, stillAbsent);
  }
}
