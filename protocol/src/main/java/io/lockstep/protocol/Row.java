package io.lockstep.protocol;

import static java.nio.charset.StandardCharsets.UTF_8;
import static java.util.Objects.requireNonNull;

import java.util.Arrays;
import java.util.BitSet;
import java.util.Collections;
import java.util.List;
import java.util.Objects;
import org.jspecify.annotations.Nullable;

/**
 * A row's values as PostgreSQL's text, by column index. It is immutable, and equal only to itself.
 * The values are either strings, or ranges of the UTF-8 bytes that the row came in. Those pass from
 * the source to the target undecoded, unless {@link #get} asks for one.
 *
 * <p>An update may lack the value of a column that it left unchanged, as PostgreSQL does not send a
 * TOASTed one. Such a column is <i>absent</i>.
 */
public final class Row {
  /** The start of a null's range of bytes, and also its end. */
  public static final int NULL = -1;

  private static final BitSet NONE = new BitSet();
  private static final String[] NO_STRINGS = {};
  private static final int[] NO_RANGES = {};

  private final @Nullable String[] values;
  private final byte @Nullable [] bytes;
  private final int[] ranges;
  private final BitSet absent;

  private Row(@Nullable String[] values, byte @Nullable [] bytes, int[] ranges, BitSet absent) {
    this.values = values;
    this.bytes = bytes;
    this.ranges = ranges;
    this.absent = absent;
  }

  /** Takes over the array. An absent column holds null or a placeholder. */
  public Row(@Nullable String[] values, List<Integer> absent) {
    this(values, absent.isEmpty() ? NONE : new BitSet());
    for (int column : absent) {
      this.absent.set(column);
    }
  }

  /** Takes over both arguments. */
  public Row(@Nullable String[] values, BitSet absent) {
    this(values, null, NO_RANGES, absent);
  }

  public Row(@Nullable String[] values) {
    this(values, NONE);
  }

  /** Takes over the arguments. {@code ranges} has the start and the end of each column in turn. */
  public static Row ofBytes(byte[] utf8, int[] ranges, @Nullable BitSet absent) {
    return new Row(NO_STRINGS, utf8, ranges, absent == null ? NONE : absent);
  }

  public int size() {
    return bytes == null ? values.length : ranges.length / 2;
  }

  public @Nullable String get(int column) {
    if (bytes == null) {
      return values[column];
    }
    return isNull(column) ? null : new String(bytes, ranges[2 * column], length(column), UTF_8);
  }

  public boolean isNull(int column) {
    return bytes == null ? values[column] == null : ranges[2 * column] == NULL;
  }

  /** A value's length in chars, or in bytes if the row has those. It is 0 for a null. */
  public int length(int column) {
    if (bytes != null) {
      return ranges[2 * column + 1] - ranges[2 * column];
    }
    String value = values[column];
    return value == null ? 0 : value.length();
  }

  /** Appends the UTF-8 of a value that is not null. */
  public void appendTo(ByteBuilder out, int column) {
    if (bytes == null) {
      out.append(requireNonNull(values[column]).getBytes(UTF_8));
    } else {
      out.append(bytes, ranges[2 * column], ranges[2 * column + 1]);
    }
  }

  /** The same row in bytes. */
  public Row encoded() {
    if (bytes != null) {
      return this;
    }
    ByteBuilder out = new ByteBuilder(chars(this));
    int[] made = new int[2 * values.length];
    for (int i = 0; i < values.length; i++) {
      made[2 * i] = isNull(i) ? NULL : out.size();
      if (!isNull(i)) {
        appendTo(out, i);
      }
      made[2 * i + 1] = isNull(i) ? NULL : out.size();
    }
    return ofBytes(out.toArray(), made, absent);
  }

  /** A row of these columns, none of them absent. {@link #NULL} stands for a null. */
  public Row select(int[] columns) {
    boolean whole = columns.length == size() && absent.isEmpty();
    for (int i = 0; whole && i < columns.length; i++) {
      whole = columns[i] == i;
    }
    if (whole) {
      return this;
    }
    Row from = encoded();
    int[] chosen = new int[2 * columns.length];
    for (int i = 0; i < columns.length; i++) {
      chosen[2 * i] = columns[i] == NULL ? NULL : from.ranges[2 * columns[i]];
      chosen[2 * i + 1] = columns[i] == NULL ? NULL : from.ranges[2 * columns[i] + 1];
    }
    return new Row(NO_STRINGS, from.bytes, chosen, NONE);
  }

  public boolean has(int column) {
    return !absent.get(column);
  }

  public boolean hasAll() {
    return absent.isEmpty();
  }

  public List<Integer> absent() {
    return absent.isEmpty() ? List.of() : absent.stream().boxed().toList();
  }

  public List<@Nullable String> values() {
    return Collections.unmodifiableList(Arrays.asList(strings()));
  }

  /** A new array of the values. */
  private @Nullable String[] strings() {
    @Nullable String[] strings = new String[size()];
    for (int i = 0; i < strings.length; i++) {
      strings[i] = get(i);
    }
    return strings;
  }

  /** The {@code hashCode} of a value as a string, or 0 for a null. */
  public int hash(int column) {
    if (bytes == null) {
      return Objects.hashCode(values[column]);
    }
    int hash = 0;
    int all = 0;
    for (int i = ranges[2 * column]; i < ranges[2 * column + 1]; i++) {
      hash = 31 * hash + bytes[i];
      all |= bytes[i];
    }
    // Only ASCII has the same bytes as chars.
    return all >= 0 ? hash : Objects.hashCode(get(column));
  }

  /** A hash of the values of a row, or 0 if there is no row. */
  public static int hash(@Nullable Row row) {
    return row == null ? 0 : Arrays.hashCode(row.strings());
  }

  /** Whether another row has the same text in this column, or both have null. */
  public boolean sameValue(int column, Row other) {
    if (bytes == null || other.bytes == null) {
      return Objects.equals(get(column), other.get(column));
    }
    if (isNull(column) || other.isNull(column)) {
      return isNull(column) == other.isNull(column);
    }
    return Arrays.equals(
        bytes,
        ranges[2 * column],
        ranges[2 * column + 1],
        other.bytes,
        other.ranges[2 * column],
        other.ranges[2 * column + 1]);
  }

  public static boolean sameValues(@Nullable Row one, @Nullable Row other) {
    return Arrays.equals(
        one == null ? null : one.strings(), other == null ? null : other.strings());
  }

  /** The total length of the values of a row, or 0 if there is no row. */
  public static int chars(@Nullable Row row) {
    int chars = 0;
    for (int i = 0; row != null && i < row.size(); i++) {
      chars += row.length(i);
    }
    return chars;
  }

  /** About how much memory a row takes. */
  public static int heapBytes(@Nullable Row row) {
    return row == null
        ? 0
        : chars(row) + (row.bytes == null ? 48 * row.size() : 32 + 10 * row.size());
  }

  public Row with(int column, String value) {
    @Nullable String[] changed = strings();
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
    @Nullable String[] merged = strings();
    absent.stream().forEach(column -> merged[column] = earlier.get(column));
    BitSet stillAbsent = (BitSet) absent.clone();
    stillAbsent.and(earlier.absent);
    return new Row(merged, stillAbsent);
  }
}
