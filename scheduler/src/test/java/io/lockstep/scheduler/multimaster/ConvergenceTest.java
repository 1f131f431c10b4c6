package io.lockstep.scheduler.multimaster;

import static org.assertj.core.api.Assertions.assertThat;

import io.lockstep.protocol.Column;
import io.lockstep.protocol.QualifiedName;
import io.lockstep.protocol.Row;
import io.lockstep.protocol.TableSchema;
import io.lockstep.scheduler.batch.KeyedTable;
import io.lockstep.scheduler.batch.RowChange;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Comparator;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import java.util.Random;
import java.util.SplittableRandom;
import java.util.TreeMap;
import java.util.stream.IntStream;
import java.util.stream.LongStream;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;

/**
 * Nodes with skewed clocks write at random, and get each other's changes in any order that keeps
 * each origin's.
 */
class ConvergenceTest {
  private static final int SEEDS = Integer.getInteger("simulation.seeds", 2_000);
  private static final int KEYS = 4;
  private static final Column.Type TEXT =
      new Column.Type(new QualifiedName("pg_catalog", "text"), -1);
  private static final KeyedTable TABLE =
      new KeyedTable(
          new TableSchema(
              new QualifiedName("public", "t"),
              Stream.of("id", "note", "balance")
                  .map(name -> new Column(name, name, TEXT, TEXT, true, false, true, null))
                  .toList(),
              TableSchema.Identity.FULL,
              List.of(0),
              false,
              List.of(),
              List.of()));
  private static final AdditiveColumns AMOUNTS = new AdditiveColumns(TABLE.schema(), List.of(2));

  /** A database. Its own writes do what the trigger does. */
  private static final class Node {
    final String name;
    final Map<String, Row> rows = new TreeMap<>();
    final Map<String, RowVersion> versions = new HashMap<>();
    final List<RowChange> log = new ArrayList<>();
    final Map<Node, Integer> applied = new HashMap<>();
    long clock;

    Node(String name, long clock) {
      this.name = name;
      this.clock = clock;
    }

    RowVersion version(String key) {
      return versions.getOrDefault(key, RowVersion.NONE);
    }

    void write(Row before, Row after) {
      long time =
          Stream.of(before, after)
              .filter(Objects::nonNull)
              .mapToLong(row -> version(row.get(0)).time() + 1)
              .reduce(clock, Math::max);
      String carried = after == null ? "" : version(after.get(0)).remainder();
      for (Row row : Arrays.asList(before, after)) {
        if (row != null) {
          versions.put(row.get(0), new RowVersion(time, name, !row.equals(after), ""));
        }
      }
      RowChange change = RowChange.of(null, TABLE, before, after, time + carried);
      make(change);
      log.add(change);
    }

    void make(RowChange change) {
      assertThat(change.before() == null || rows.remove(change.oldRow().get(0)) != null).isTrue();
      assertThat(change.after() == null || rows.put(change.newRow().get(0), change.after()) == null)
          .isTrue();
    }

    void receive(Node from, int most) {
      int start = applied.getOrDefault(from, 0);
      applied.put(from, Math.min(from.log.size(), start + most));
      for (RemoteWrite write :
          RemoteWrite.of(
              RemoteWrite.splitKeyChanges(from.log.subList(start, applied.get(from))),
              from.name,
              AMOUNTS)) {
        String key = write.last().latestRow().get(0);
        RemoteWrite.Outcome outcome = write.settle(rows.get(key), version(key));
        versions.put(key, outcome.version());
        Optional.ofNullable(outcome.write()).ifPresent(this::make);
      }
    }

    /** Drops the tombstones from before its own clock and every peer's floor. */
    void purge(List<Node> all) {
      long floor =
          all.stream()
              .flatMapToLong(
                  node ->
                      LongStream.concat(
                          LongStream.of(node.clock),
                          node.log.stream()
                              .skip(
                                  node.equals(this)
                                      ? node.log.size()
                                      : applied.getOrDefault(node, 0))
                              .mapToLong(ConvergenceTest::time)))
              .min()
              .orElseThrow();
      versions
          .values()
          .removeIf(
              version ->
                  version.deleted() && version.remainder().isEmpty() && version.time() < floor);
    }

    List<String> print() {
      return rows.values().stream()
          .map(row -> row.get(0) + " " + row.get(1) + " " + row.get(2))
          .toList();
    }
  }

  private static long time(RowChange change) {
    return Long.parseLong(change.version().replaceFirst("~.*", ""));
  }

  private static Row row(Object... values) {
    return new Row(Arrays.stream(values).map(Object::toString).toArray(String[]::new), List.of());
  }

  private static List<Node> play(long seed, boolean onlyUpdates) {
    Random random = new Random(new SplittableRandom(seed).nextLong());
    List<Node> nodes =
        IntStream.range(0, 2 + random.nextInt(3))
            .mapToObj(i -> new Node("n" + i, 1 + random.nextInt(random.nextBoolean() ? 2 : 60)))
            .toList();
    nodes.forEach(
        node ->
            IntStream.range(0, onlyUpdates ? KEYS : 2)
                .forEach(key -> node.rows.put("" + key, row(key, "seed", 100))));
    for (int step = 0; step < 120; step++) {
      Node node = nodes.get(random.nextInt(nodes.size()));
      Node other = nodes.get(random.nextInt(nodes.size()));
      node.clock += random.nextInt(4);
      String key = "" + random.nextInt(KEYS);
      String free = "" + random.nextInt(KEYS);
      Row old = node.rows.get(key);
      int choice = random.nextInt(10);
      if (choice < 4 && !node.equals(other)) {
        node.receive(other, 1 + random.nextInt(8));
      } else if (choice == 4) {
        node.purge(nodes);
      } else if (choice == 5 && old != null && !onlyUpdates) {
        node.write(old, null);
      } else {
        node.write(
            old,
            row(
                choice == 6 && !node.rows.containsKey(free) ? free : key,
                node.name + "/" + step,
                random.nextInt(200)));
      }
    }
    nodes.forEach(
        node ->
            nodes.stream()
                .filter(other -> !other.equals(node))
                .forEach(other -> node.receive(other, 1_000)));
    return nodes;
  }

  @Test
  void everyNodeEndsWithTheLatestWrites() {
    for (long seed = 0; seed < SEEDS; seed++) {
      List<Node> nodes = play(seed, false);
      // In the order of their versions, and each origin's own, the last write to a key is the one
      // that stands.
      Map<String, String> notes = new TreeMap<>(Map.of("0", "seed", "1", "seed"));
      for (RowChange change :
          nodes.stream()
              .flatMap(node -> RemoteWrite.splitKeyChanges(node.log).stream())
              .sorted(Comparator.comparingLong(ConvergenceTest::time))
              .toList()) {
        notes.compute(
            change.latestRow().get(0),
            (key, note) -> change.after() == null ? null : change.newRow().get(1));
      }
      for (Node node : nodes) {
        assertThat(node.print()).as("seed %d", seed).isEqualTo(nodes.get(0).print());
        assertThat(node.rows.values().stream().map(row -> row.get(1)).toList())
            .as("seed %d", seed)
            .isEqualTo(List.copyOf(notes.values()));
      }
    }
  }

  @Test
  void everyDepositCounts() {
    for (long seed = 0; seed < SEEDS; seed++) {
      List<Node> nodes = play(seed, true);
      Map<String, Integer> balances = new HashMap<>();
      nodes.forEach(
          node ->
              node.log.forEach(
                  change ->
                      balances.merge(
                          change.newRow().get(0),
                          Integer.parseInt(change.newRow().get(2))
                              - Integer.parseInt(change.oldRow().get(2)),
                          Integer::sum)));
      for (Node node : nodes) {
        assertThat(node.rows.values())
            .as("seed %d", seed)
            .allMatch(
                row -> Integer.parseInt(row.get(2)) == 100 + balances.getOrDefault(row.get(0), 0));
      }
    }
  }

  @Test
  void anAmountThatNobodyElseChangedKeepsItsText() {
    Node writer = new Node("a", 1);
    Node reader = new Node("b", 1);
    for (String amount : List.of("1.50", "5", "100", "0.000")) {
      writer.write(writer.rows.get("k"), row("k", "note", amount));
      reader.receive(writer, 1);
      assertThat(reader.print()).containsExactly("k note " + amount);
    }
  }
}
