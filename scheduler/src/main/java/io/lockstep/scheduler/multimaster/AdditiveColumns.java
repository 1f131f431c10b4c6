package io.lockstep.scheduler.multimaster;

import static java.util.Objects.requireNonNullElse;
import static java.util.stream.Collectors.joining;

import io.lockstep.protocol.ControlMessageCodec;
import io.lockstep.protocol.Row;
import io.lockstep.protocol.TableSchema;
import java.math.BigDecimal;
import java.math.RoundingMode;
import java.util.Arrays;
import java.util.List;
import java.util.stream.IntStream;
import org.jspecify.annotations.Nullable;

/**
 * A table's additive columns. Each is the sum of every change on every node: an insert adds its
 * value, a delete takes it away, and an update adds the difference. While the row is deleted, the
 * sums are kept as a text remainder: {@code ~hash_amount} for each that is not zero, where the hash
 * is of the column's name.
 */
public final class AdditiveColumns {
  private final int[] columns;
  private final List<String> tags;

  public AdditiveColumns(TableSchema schema, List<Integer> columns) {
    this.columns = columns.stream().mapToInt(column -> column).toArray();
    this.tags =
        columns.stream()
            .map(
                column ->
                    Long.toHexString(
                            ControlMessageCodec.digest(schema.columns().get(column).name()))
                        + "_")
            .toList();
  }

  public boolean has(int column) {
    return Arrays.binarySearch(columns, column) >= 0;
  }

  BigDecimal[] zeros() {
    BigDecimal[] zeros = new BigDecimal[columns.length];
    Arrays.fill(zeros, BigDecimal.ZERO);
    return zeros;
  }

  /**
   * Adds a row's values to the sums, or takes them away.
   *
   * @throws NumberFormatException if one is NULL, NaN or infinite
   */
  void add(BigDecimal[] sums, @Nullable Row row, boolean negated) {
    for (int i = 0; row != null && i < sums.length; i++) {
      BigDecimal value = value(row, i);
      sums[i] = negated ? sums[i].subtract(value) : sums[i].add(value);
    }
  }

  void add(BigDecimal[] sums, String carried, boolean negated) {
    for (String part : carried.isEmpty() ? new String[0] : carried.split("~", -1)) {
      int i = tags.indexOf(part.substring(0, part.indexOf('_') + 1));
      if (i >= 0) {
        BigDecimal value = new BigDecimal(part.substring(tags.get(i).length()));
        sums[i] = negated ? sums[i].subtract(value) : sums[i].add(value);
      }
    }
  }

  String remainder(BigDecimal[] sums) {
    return IntStream.range(0, sums.length)
        .filter(i -> sums[i].signum() != 0)
        .mapToObj(i -> "~" + tags.get(i) + sums[i].toPlainString())
        .collect(joining());
  }

  /**
   * The row with these sums in its additive columns. Each keeps its scale, unless the sum needs
   * more digits.
   */
  Row put(BigDecimal[] sums, Row row) {
    Row result = row;
    for (int i = 0; i < sums.length; i++) {
      int scale = Math.max(value(row, i).scale(), sums[i].stripTrailingZeros().scale());
      result =
          result.with(
              columns[i], sums[i].setScale(scale, RoundingMode.UNNECESSARY).toPlainString());
    }
    return result;
  }

  private BigDecimal value(Row row, int index) {
    return new BigDecimal(requireNonNullElse(row.get(columns[index]), ""));
  }
}
