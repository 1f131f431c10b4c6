package io.lockstep.cli.verify;

import static java.util.Objects.requireNonNull;
import static java.util.stream.Collectors.joining;

import io.lockstep.postgres.snapshot.ParallelSnapshotReader;
import java.sql.Connection;
import java.sql.SQLException;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collections;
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
  private final List<RowHashes> hashes;

  TableComparison(TablePair pair, ParallelSnapshotReader source, ParallelSnapshotReader target) {
    this.pair = pair;
    this.views = List.of(source, target);
    this.buckets = (int) Math.min(MOST_BUCKETS, 1 + pair.pages() / PAGES_PER_BUCKET);
    this.hashes =
        pair.masks().isEmpty()
            ? Collections.nCopies(2, new ServerRowHashes(pair, buckets))
            : List.of(
                new MaskedRowHashes(pair, buckets, true),
                new MaskedRowHashes(pair, buckets, false));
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
            hashes
                .get(side)
                .sum(
                    connection,
                    range,
                    (bucket, rows, high, low) -> {
                      sums.get(side).addAndGet(bucket * SUMS, rows);
                      sums.get(side).addAndGet(bucket * SUMS + 1, high);
                      sums.get(side).addAndGet(bucket * SUMS + 2, low);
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
            hashes
                .get(side)
                .list(
                    connection,
                    range,
                    chosen,
                    (keyHash, key, hash, rows) -> {
                      synchronized (tallies) {
                        Tally tally = tallies.computeIfAbsent(keyHash, unused -> new Tally(key));
                        tally.rows[side] += rows;
                        tally.surplus.merge(hash, side == 0 ? rows : -rows, Long::sum);
                      }
                    }));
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
