package io.lockstep.cli.verify;

import static java.util.Objects.requireNonNull;
import static java.util.stream.Collectors.joining;

import io.lockstep.postgres.jdbc.Sql;
import io.lockstep.postgres.snapshot.ParallelSnapshotReader;
import io.lockstep.protocol.QualifiedName;
import java.sql.Connection;
import java.sql.SQLException;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Comparator;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.Future;
import java.util.concurrent.atomic.AtomicLongArray;
import java.util.function.LongConsumer;
import java.util.stream.IntStream;

/**
 * Compares one table's rows as text. Each side reads its own pages, range by range, and sums the
 * rows' hashes into buckets by key, so no index or collation has a say. Only the buckets whose sums
 * differ are read again, to name their rows.
 */
final class TableComparison {
  private static final int MOST_BUCKETS = 1 << 16;
  private static final int PAGES_PER_BUCKET = 16;
  private static final int MOST_ROWS_HELD = 200_000;

  /** A count and the sums of the two halves of the hashes. */
  private static final int SUMS = 3;

  /** One key's rows: how many each side has, and how many more of each hash the source has. */
  private static final class Tally {
    final String key;
    final long[] rows = new long[2];
    final Map<String, Long> surplus = new HashMap<>(2);

    Tally(String key) {
      this.key = key;
    }
  }

  /** Reads one range of the source, which is side 0, or of the target. */
  private interface Reader {
    void read(Connection connection, int side, String range) throws SQLException;
  }

  private final TablePair pair;
  private final List<ParallelSnapshotReader> views;
  private final int buckets;
  private final String hashed;

  TableComparison(TablePair pair, ParallelSnapshotReader source, ParallelSnapshotReader target) {
    this.pair = pair;
    this.views = List.of(source, target);
    this.buckets = (int) Math.min(MOST_BUCKETS, 1 + pair.pages() / PAGES_PER_BUCKET);
    this.hashed =
        "(SELECT *, ('x' || left(kh, 4))::bit(16)::int % "
            + buckets
            + " AS b FROM (SELECT left(k, 200) AS k, md5(convert_to(k, 'UTF8')) AS kh, md5(convert_to(r, 'UTF8')) AS h FROM (SELECT "
            + row(pair.key())
            + " AS k, "
            + row(pair.columns())
            + " AS r FROM ";
  }

  private static String row(List<String> columns) {
    return columns.stream()
        .map(column -> "t." + QualifiedName.quote(column))
        .collect(joining(", ", "ROW(", ")::text"));
  }

  private String rowsOf(String range) {
    return hashed + range + " OFFSET 0) texts OFFSET 0) hashes) r";
  }

  /** Compares the table. {@code progress} gets the page count of each range that has been read. */
  TableDiff run(int mostKeys, LongConsumer progress) throws SQLException, InterruptedException {
    if (pair.problem() != null) {
      progress.accept(pair.pages());
      return new TableDiff(pair.table().toString(), 0, 0, pair.problem(), List.of(), false);
    }
    List<AtomicLongArray> sums =
        List.of(new AtomicLongArray(buckets * SUMS), new AtomicLongArray(buckets * SUMS));
    read(
        progress,
        (connection, side, range) ->
            Sql.query(
                connection,
                "SELECT b, count(*), sum(('x' || left(h, 16))::bit(64)::bigint), sum(('x' || right(h, 16))::bit(64)::bigint) FROM "
                    + rowsOf(range)
                    + " GROUP BY b",
                row -> {
                  for (int i = 0; i < SUMS; i++) {
                    sums.get(side)
                        .addAndGet(row.getInt(1) * SUMS + i, row.getBigDecimal(i + 2).longValue());
                  }
                  return true;
                }));
    int[] differing =
        IntStream.range(0, buckets * SUMS)
            .filter(i -> sums.get(0).get(i) != sums.get(1).get(i))
            .map(i -> i / SUMS)
            .distinct()
            .toArray();
    int chosen = 0;
    for (long held = 0;
        chosen < Math.min(differing.length, mostKeys) && held < MOST_ROWS_HELD;
        chosen++) {
      held += sums.get(0).get(differing[chosen] * SUMS) + sums.get(1).get(differing[chosen] * SUMS);
    }
    List<TableDiff.Difference> keys =
        chosen == 0 ? List.of() : name(Arrays.copyOf(differing, chosen));
    return new TableDiff(
        pair.table().toString(),
        count(sums.get(0)),
        count(sums.get(1)),
        null,
        keys.subList(0, Math.min(mostKeys, keys.size())),
        chosen < differing.length || keys.size() > mostKeys);
  }

  private long count(AtomicLongArray sums) {
    return IntStream.range(0, buckets).mapToLong(bucket -> sums.get(bucket * SUMS)).sum();
  }

  private List<TableDiff.Difference> name(int[] chosen) throws SQLException, InterruptedException {
    Map<String, Tally> tallies = new HashMap<>();
    read(
        pages -> {},
        (connection, side, range) ->
            Sql.query(
                connection,
                "SELECT kh, min(k), h, count(*) FROM "
                    + rowsOf(range)
                    + " WHERE b = ANY (?) GROUP BY kh, h",
                row -> {
                  String key = row.getString(2);
                  synchronized (tallies) {
                    Tally tally =
                        tallies.computeIfAbsent(row.getString(1), unused -> new Tally(key));
                    tally.rows[side] += row.getLong(4);
                    return tally.surplus.merge(
                        row.getString(3), side == 0 ? row.getLong(4) : -row.getLong(4), Long::sum);
                  }
                },
                (Object) chosen));
    String columns = pair.key().stream().collect(joining(", ", "(", ")="));
    return tallies.values().stream()
        .filter(tally -> tally.surplus.values().stream().anyMatch(surplus -> surplus != 0))
        .sorted(
            Comparator.<Tally>comparingInt(tally -> tally.key.length())
                .thenComparing(tally -> tally.key))
        .map(
            tally ->
                new TableDiff.Difference(
                    tally.rows[0] > tally.rows[1]
                        ? "missing"
                        : tally.rows[0] < tally.rows[1] ? "extra" : "different",
                    columns + tally.key))
        .toList();
  }

  private void read(LongConsumer progress, Reader reader)
      throws SQLException, InterruptedException {
    List<Future<?>> jobs = new ArrayList<>();
    for (int side : List.of(0, 1)) {
      for (TablePair.Range range : side == 0 ? pair.source() : pair.target()) {
        jobs.add(
            views
                .get(side)
                .submit(
                    connection -> {
                      reader.read(connection, side, range.sql());
                      progress.accept(range.pages());
                    }));
      }
    }
    try {
      for (Future<?> job : jobs) {
        job.get();
      }
    } catch (ExecutionException e) {
      throw new SQLException(
          "Cannot read table " + pair.table() + ": " + requireNonNull(e.getCause()).getMessage(),
          e);
    }
  }
}
