package io.lockstep.scheduler.synchronous;

import io.lockstep.protocol.synchronous.TableRows;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Collections;
import java.util.Deque;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.stream.Stream;

/**
 * The net effect of changes to one table: the old rows taken away and the new ones added, as a
 * multiset, so their order does not matter. A row that was updated stays an update, since a session
 * that waits for it would find no row after a delete and an insert.
 *
 * @param touched rows whose changes cancel out. Those that exist are still updated, so that they
 *     conflict.
 */
public record NetRows(
    List<String> touched,
    List<String> deleted,
    List<TableRows.RowPair> updated,
    List<String> inserted) {
  /**
   * Nets changes.
   *
   * @param key the indexes of a unique key's fields, or none
   * @param fixed the indexes of the fields that no UPDATE can set
   */
  public static NetRows of(
      List<TableRows.RowPair> changes, List<Integer> key, List<Integer> fixed) {
    Map<String, Integer> removed = new LinkedHashMap<>();
    Map<String, Integer> added = new LinkedHashMap<>();
    Map<String, Deque<String>> successors = new HashMap<>();
    for (TableRows.RowPair change : changes) {
      if (!change.before().isEmpty()) {
        removed.merge(change.before(), 1, Integer::sum);
        successors.computeIfAbsent(change.before(), row -> new ArrayDeque<>(1)).add(change.after());
      }
    }
    Set<String> cancelled = new LinkedHashSet<>();
    for (TableRows.RowPair change : changes) {
      if (take(removed, change.after())) {
        cancelled.add(change.after());
      } else if (!change.after().isEmpty()) {
        added.merge(change.after(), 1, Integer::sum);
      }
    }
    NetRows net =
        new NetRows(new ArrayList<>(), new ArrayList<>(), new ArrayList<>(), new ArrayList<>());
    List<String> unpaired = each(removed);
    if (!key.isEmpty() && !successors.isEmpty()) {
      Map<String, String> byKey = new HashMap<>();
      added.keySet().forEach(row -> byKey.put(TableRows.project(row, key), row));
      cancelled.removeIf(row -> byKey.containsKey(TableRows.project(row, key)));
      List<String> olds = unpaired;
      unpaired = new ArrayList<>();
      for (String before : olds) {
        String after = byKey.getOrDefault(TableRows.project(before, key), "");
        if (take(added, after)) {
          net.pair(before, after, fixed);
        } else {
          unpaired.add(before);
        }
      }
    }
    for (String before : unpaired) {
      String after = before;
      do {
        Deque<String> next = successors.get(after);
        after = next == null || next.isEmpty() ? "" : next.remove();
      } while (!after.isEmpty() && !take(added, after));
      net.pair(before, after, fixed);
    }
    net.touched.addAll(cancelled);
    net.inserted.addAll(each(added));
    return net;
  }

  private void pair(String before, String after, List<Integer> fixed) {
    if (after.isEmpty()) {
      deleted.add(before);
    } else if (fixed.isEmpty()
        || TableRows.project(before, fixed).equals(TableRows.project(after, fixed))) {
      updated.add(new TableRows.RowPair(before, after));
    } else {
      deleted.add(before);
      inserted.add(after);
    }
  }

  private static boolean take(Map<String, Integer> rows, String row) {
    boolean found = rows.containsKey(row);
    rows.computeIfPresent(row, (unused, count) -> count == 1 ? null : count - 1);
    return found;
  }

  private static List<String> each(Map<String, Integer> rows) {
    return rows.entrySet().stream()
        .flatMap(row -> Collections.nCopies(row.getValue(), row.getKey()).stream())
        .toList();
  }

  /**
   * The same effect with no updates, which passes through no duplicate when rows swap unique
   * values.
   */
  public NetRows withoutUpdates() {
    return new NetRows(
        touched,
        Stream.concat(deleted.stream(), updated.stream().map(TableRows.RowPair::before)).toList(),
        List.of(),
        Stream.concat(inserted.stream(), updated.stream().map(TableRows.RowPair::after)).toList());
  }
}
