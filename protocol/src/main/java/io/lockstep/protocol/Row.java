package io.lockstep.protocol;

import java.util.ArrayList;
import java.util.Arrays;
import java.util.BitSet;
import java.util.Collections;
import java.util.List;
import org.jspecify.annotations.Nullable;

/**
 * A row's values as PostgreSQL's text, by column index. It is immutable, and equal only to itself.
 *
 * <p>An update may lack the value of a column that it left unchanged, as PostgreSQL does not send a
 * TOASTed one. Such a column is <i>absent</i>.
 */
public final class Row {
  private static final BitSet NONE = new BitSet();

  private final @Nullable String[] values;
  private final BitSet absent;

  /** Takes over the array. An absent column holds null or a placeholder. */
  public Row(@Nullable String[] values, List<Integer> absent) {
    this(values, absent.isEmpty() ? NONE : new BitSet());
    for (int column : absent) {
      this.absent.set(column);
    }
  }

  /** Takes over both arguments. */
  public Row(@Nullable String[] values, BitSet absent) {
    this.values = values;
    this.absent = absent;
  }

  public Row(@Nullable String[] values) {
    this(values, NONE);
  }

  public int size() {
    return values.length;
  }

  public @Nullable String get(int column) {
    return values[column];
  }

  public boolean has(int column) {
    return !absent.get(column);
  }

  public List<Integer> absent() {
    if (absent.isEmpty()) {
      return List.of();
    }
    List<Integer> columns = new ArrayList<>(absent.cardinality());
    for (int i = absent.nextSetBit(0); i >= 0; i = absent.nextSetBit(i + 1)) {
      columns.add(i);
    }
    return columns;
  }

  public List<@Nullable String> values() {
    return Collections.unmodifiableList(Arrays.asList(values));
  }

  /** A hash of the values of a row, or 0 if there is no row. */
  public static int hash(@Nullable Row row) {
    return row == null ? 0 : Arrays.hashCode(row.values);
  }

  public static boolean sameValues(@Nullable Row one, @Nullable Row other) {
    return Arrays.equals(one == null ? null : one.values, other == null ? null : other.values);
  }

  /** The total length of the values of a row, or 0 if there is no row. */
  public static int chars(@Nullable Row row) {
    int chars = 0;
    for (int i = 0; row != null && i < row.values.length; i++) {
      String value = row.values[i];
      chars += value == null ? 0 : value.length();
    }
    return chars;
  }

  /** About how much memory a row takes. */
  public static int heapBytes(@Nullable Row row) {
    int bytes = 0;
    for (int i = 0; row != null && i < row.values.length; i++) {
      String value = row.values[i];
      bytes += value == null ? 4 : 48 + value.length();
    }
    return bytes;
  }

  public Row with(int column, String value) {
    @Nullable String[] changed = values.clone();
    changed[column] = value;
    return new Row(changed, absent);
  }

  /** A grouping key that is equal for two rows with the same absent columns. */
  public Object absentColumnsKey() {
    return absent;
  }

  /** This row, with the values that it lacks taken from an earlier version. */
  public Row fillAbsentFrom(Row earlier) {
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
