package io.lockstep.simulation;

import io.lockstep.protocol.ApplyProgress;
import io.lockstep.protocol.KafkaPartition;
import io.lockstep.scheduler.batch.Change;
import io.lockstep.scheduler.batch.KeyedTable;
import io.lockstep.scheduler.batch.RowChange;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.TreeMap;
import java.util.stream.IntStream;

/**
 * A target at READ COMMITTED: row locks, two unique indexes that make writers wait, and strict
 * statements.
 */
final class ModelDatabase {
  enum Outcome {
    DONE,
    BLOCKED,
    FAILED
  }

  /** What a transaction has written, by row id. A deleted row maps to null. */
  static final class Transaction {
    Map<Long, RowChange> writes = new HashMap<>();

    /** The writes from before the unit that has yet to end, if there is one. */
    Map<Long, RowChange> savepoint;
  }

  private final Map<Long, RowChange> committed = new TreeMap<>();
  private final Set<Transaction> open = new LinkedHashSet<>();
  private long nextId;

  ApplyProgress progress = ApplyProgress.NONE;
  Map<KafkaPartition, Long> offsets = Map.of();
  final List<String> metadata = new ArrayList<>();

  Transaction begin() {
    Transaction transaction = new Transaction();
    open.add(transaction);
    return transaction;
  }

  void commit(Transaction transaction, ApplyProgress to) {
    overlay(committed, transaction.writes);
    progress = to;
    open.remove(transaction);
  }

  void rollBack(Transaction transaction) {
    open.remove(transaction);
  }

  boolean isOpen(Transaction transaction) {
    return open.contains(transaction);
  }

  void endSessions() {
    open.clear();
  }

  List<String> rows() {
    return History.print(committed.values().stream());
  }

  private static Map<Long, RowChange> overlay(
      Map<Long, RowChange> rows, Map<Long, RowChange> writes) {
    writes.forEach((id, row) -> rows.compute(id, (unused, old) -> row));
    return rows;
  }

  /**
   * Runs a statement whole, or not at all. It finds its rows in the snapshot that it began with.
   */
  Outcome run(Transaction transaction, List<? extends Change> statement) {
    Map<Long, RowChange> unmatched = overlay(new TreeMap<>(committed), transaction.writes);
    Map<Long, RowChange> visible = new TreeMap<>(unmatched);
    Map<Long, RowChange> writes = new HashMap<>(transaction.writes);
    for (Change any : statement) {
      if (!(any instanceof RowChange change)) {
        if (open.stream()
            .anyMatch(other -> !other.equals(transaction) && hasWritten(other, any.table()))) {
          return Outcome.BLOCKED;
        }
        unmatched.forEach(
            (id, row) -> {
              if (row.table().equals(any.table())) {
                writes.put(id, null);
              }
            });
        continue;
      }
      Long id = change.before() == null ? Long.valueOf(nextId++) : find(unmatched, change);
      if (id == null) {
        return Outcome.FAILED;
      }
      unmatched.remove(id);
      RowChange old = visible.remove(id);
      RowChange row = change.after() == null ? null : merge(change, old);
      Outcome outcome =
          isLocked(transaction, id)
              ? Outcome.BLOCKED
              : row == null ? Outcome.DONE : checkUnique(transaction, row, visible);
      if (outcome != Outcome.DONE) {
        return outcome;
      }
      writes.put(id, row);
      visible.compute(id, (unused, gone) -> row);
    }
    transaction.writes = writes;
    return Outcome.DONE;
  }

  private boolean hasWritten(Transaction transaction, KeyedTable table) {
    return transaction.writes.entrySet().stream()
        .map(write -> write.getValue() == null ? committed.get(write.getKey()) : write.getValue())
        .anyMatch(row -> row != null && row.table().equals(table));
  }

  private static Long find(Map<Long, RowChange> rows, RowChange change) {
    return rows.entrySet().stream()
        .filter(
            row ->
                row.getValue().table().equals(change.table())
                    && row.getValue().newRow().get(0).equals(change.oldRow().get(0)))
        .map(Map.Entry::getKey)
        .findFirst()
        .orElse(null);
  }

  private static RowChange merge(RowChange change, RowChange old) {
    String[] values =
        IntStream.range(0, change.table().schema().columns().size())
            .mapToObj(column -> (change.newRow().has(column) ? change : old).newRow().get(column))
            .toArray(String[]::new);
    return History.change(change.table(), null, History.row(values));
  }

  private boolean isLocked(Transaction asker, long id) {
    return open.stream().anyMatch(other -> !other.equals(asker) && other.writes.containsKey(id));
  }

  private Outcome checkUnique(
      Transaction transaction, RowChange row, Map<Long, RowChange> visible) {
    for (Map.Entry<Long, RowChange> other : visible.entrySet()) {
      if (clash(row, other.getValue())) {
        return isLocked(transaction, other.getKey()) ? Outcome.BLOCKED : Outcome.FAILED;
      }
    }
    return open.stream()
            .anyMatch(
                other ->
                    !other.equals(transaction)
                        && other.writes.values().stream()
                            .anyMatch(written -> written != null && clash(row, written)))
        ? Outcome.BLOCKED
        : Outcome.DONE;
  }

  private static boolean clash(RowChange a, RowChange b) {
    return a.table().equals(History.KEYED)
        && b.table().equals(History.KEYED)
        && (a.newRow().get(0).equals(b.newRow().get(0))
            || a.newRow().get(1).equals(b.newRow().get(1)));
  }
}
