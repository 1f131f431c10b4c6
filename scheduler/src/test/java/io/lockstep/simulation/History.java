package io.lockstep.simulation;

import static java.util.stream.Collectors.joining;
import static java.util.stream.Collectors.toSet;

import io.lockstep.protocol.Column;
import io.lockstep.protocol.QualifiedName;
import io.lockstep.protocol.Row;
import io.lockstep.protocol.StreamPosition;
import io.lockstep.protocol.TableSchema;
import io.lockstep.scheduler.batch.Change;
import io.lockstep.scheduler.batch.KeyedTable;
import io.lockstep.scheduler.batch.RowChange;
import io.lockstep.scheduler.batch.TableChange;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.HashSet;
import java.util.List;
import java.util.Random;
import java.util.Set;
import java.util.TreeMap;
import java.util.stream.IntStream;
import java.util.stream.Stream;

/**
 * What a source committed: random transactions on a keyed table and on a multiset, and the state
 * after each.
 */
final class History {
  /**
   * Its columns are the key, a value that is unique if the history says so, and one that updates
   * may leave out.
   */
  static final KeyedTable KEYED = table("keyed", TableSchema.Identity.KEY, "id", "seat", "large");

  static final KeyedTable BAG = table("bag", TableSchema.Identity.FULL, "value");
  static final int LSN_STEP = 10;

  private static final int KEYS = 12;

  /** Whether rows hand unique values to each other, which no key shows. */
  final boolean hasHiddenDependencies;

  final List<List<Change>> transactions = new ArrayList<>();

  /** The rows after so many transactions, as inserts. */
  final List<List<RowChange>> states = new ArrayList<>();

  /**
   * The numbers of transactions after which the stream is no state of the source, as from a rewrite
   * until its reload.
   */
  private final Set<Integer> held = new HashSet<>();

  private final Random random;
  private final TreeMap<String, String[]> keyed = new TreeMap<>();
  private final List<String> bag = new ArrayList<>();
  private int serial;

  History(Random random) {
    this.random = random;
    hasHiddenDependencies = random.nextInt(4) == 0;
    states.add(List.of());
    for (int count = 10 + random.nextInt(30); count > 0; count--) {
      List<Change> changes = new ArrayList<>();
      for (int size = 1 + random.nextInt(random.nextInt(12) == 0 ? 80 : 4); size > 0; size--) {
        changes.add(random.nextInt(3) == 0 ? changeBag() : changeKeyed());
      }
      transactions.add(changes);
      states.add(
          Stream.concat(
                  keyed.values().stream().map(row -> change(KEYED, null, row(row))),
                  bag.stream().map(value -> change(BAG, null, row(value))))
              .toList());
    }
    for (int holds = random.nextInt(3); holds > 0; holds--) {
      int from = random.nextInt(transactions.size());
      IntStream.range(from, Math.min(transactions.size(), from + 1 + random.nextInt(5)))
          .forEach(held::add);
    }
  }

  boolean isHeldAfter(int count) {
    return held.contains(count);
  }

  private static KeyedTable table(String name, TableSchema.Identity identity, String... columns) {
    Column.Type text = new Column.Type(new QualifiedName("pg_catalog", "text"), -1);
    return new KeyedTable(
        new TableSchema(
            new QualifiedName("public", name),
            Arrays.stream(columns)
                .map(
                    column ->
                        new Column(
                            column,
                            column,
                            text,
                            text,
                            column.equals(columns[0]),
                            false,
                            false,
                            null))
                .toList(),
            identity,
            identity == TableSchema.Identity.KEY ? List.of(0) : List.of(),
            false,
            List.of(),
            List.of()));
  }

  static long commitLsn(int transaction) {
    return (transaction + 1L) * LSN_STEP;
  }

  /** How many transactions lie behind a position. */
  int behind(StreamPosition position) {
    return (int) Math.min(transactions.size(), Math.max(0, position.lsn() - 1) / LSN_STEP);
  }

  private Change changeKeyed() {
    String id = Integer.toString(random.nextInt(KEYS));
    String[] old = keyed.remove(id);
    if (old != null && random.nextInt(4) == 0) {
      return change(KEYED, row(id, null, null), null);
    }
    String moved = Integer.toString(random.nextInt(KEYS));
    String newId = old != null && random.nextInt(3) == 0 && !keyed.containsKey(moved) ? moved : id;
    boolean keepsLarge = old != null && random.nextBoolean();
    String[] now = {newId, freeSeat(), keepsLarge ? old[2] : "v" + serial++};
    keyed.put(newId, now);
    Row after =
        keepsLarge ? new Row(new String[] {now[0], now[1], "placeholder"}, List.of(2)) : row(now);
    return old == null ? change(KEYED, null, after) : change(KEYED, row(id, null, null), after);
  }

  private String freeSeat() {
    Set<String> taken = keyed.values().stream().map(row -> row[1]).collect(toSet());
    return Stream.generate(
            () -> "s" + (hasHiddenDependencies ? random.nextInt(KEYS + 1) : serial++))
        .filter(seat -> !taken.contains(seat))
        .findFirst()
        .orElseThrow();
  }

  private Change changeBag() {
    if (random.nextInt(40) == 0) {
      bag.clear();
      return new TableChange(null, TableChange.Kind.TRUNCATE, BAG);
    }
    Row before =
        random.nextInt(8) < bag.size() ? row(bag.remove(random.nextInt(bag.size()))) : null;
    if (before != null && random.nextBoolean()) {
      return change(BAG, before, null);
    }
    bag.add("b" + random.nextInt(4));
    return change(BAG, before, row(bag.get(bag.size() - 1)));
  }

  static RowChange change(KeyedTable table, Row before, Row after) {
    return RowChange.of(null, table, before, after, "");
  }

  static Row row(String... values) {
    return new Row(values, List.of());
  }

  /** Rows in a form that can be compared. */
  static List<String> print(Stream<RowChange> inserts) {
    return inserts
        .map(
            insert ->
                IntStream.range(0, insert.table().schema().columns().size())
                    .mapToObj(insert.newRow()::get)
                    .collect(joining(" ")))
        .sorted()
        .toList();
  }
}
