package io.lockstep.scheduler.batch;

import io.lockstep.protocol.Row;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import org.jspecify.annotations.Nullable;

/**
 * Collapses row changes into one for each row. A row is followed through its key changes, so every
 * net update or delete names a row as it was before them all. A delete and an insert of one key
 * stay two changes, because the new row owes nothing to the old.
 */
final class NetEffects {
  /** One row's history. */
  private static final class RowHistory {
    final @Nullable Row original;
    RowChange last;
    @Nullable Row current;

    /** The next row with the same identity, in a multiset. */
    @Nullable RowHistory duplicate;

    RowHistory(RowChange first) {
      original = first.before();
      last = first;
    }
  }

  private final Map<Object, RowHistory> rows;
  private final List<RowHistory> histories;

  /** For the changes of one table. */
  private NetEffects(int changes) {
    rows = new HashMap<>(2 * changes);
    histories = new ArrayList<>(changes);
  }

  /** The net effect of row changes, table by table. */
  static List<RowChange> of(List<RowChange> changes) {
    List<RowChange> effects = new ArrayList<>(changes.size());
    byTable(changes).values().forEach(effects::addAll);
    return effects;
  }

  /** Each table's net effects, in the order in which its rows were first touched. */
  static Map<KeyedTable, List<RowChange>> byTable(List<RowChange> changes) {
    Map<KeyedTable, List<RowChange>> tables = new LinkedHashMap<>();
    KeyedTable table = null;
    List<RowChange> ofTable = List.of();
    for (RowChange change : changes) {
      if (!change.table().equals(table)) {
        table = change.table();
        ofTable = tables.computeIfAbsent(table, unused -> new ArrayList<>());
      }
      ofTable.add(change);
    }
    tables.replaceAll((unused, all) -> areInserts(all) ? all : collapse(all));
    return tables;
  }

  static boolean areInserts(List<RowChange> changes) {
    for (RowChange change : changes) {
      if (change.kind() != RowChange.Kind.INSERT) {
        return false;
      }
    }
    return true;
  }

  private static List<RowChange> collapse(List<RowChange> changes) {
    NetEffects effects = new NetEffects(changes.size());
    changes.forEach(effects::add);
    return effects.result();
  }

  private void add(RowChange change) {
    KeyedTable table = change.table();

    Row after = change.after();
    // Most updates keep their key, so their history stays where it is in the map.
    boolean stays = after != null && after.equals(change.before()) && !table.isMultiset();
    RowHistory history =
        change.before() == null
            ? null
            : stays
                ? rows.get(table.identity(change.oldRow()))
                : remove(rows, table.identity(change.oldRow()));
    boolean filed = stays && history != null;
    if (history == null) {
      history = new RowHistory(change);
      histories.add(history);
    }
    history.last = change;
    history.current =
        after == null || history.current == null ? after : after.fillAbsentFrom(history.current);
    if (after != null && !filed && !table.isAppendOnly()) {
      history.duplicate = rows.put(table.identity(after), history);
    }
  }

  private static @Nullable RowHistory remove(Map<Object, RowHistory> rows, Object identity) {
    RowHistory history = rows.remove(identity);
    if (history != null && history.duplicate != null) {
      rows.put(identity, history.duplicate);
    }
    return history;
  }

  private List<RowChange> result() {
    List<RowChange> result = new ArrayList<>(histories.size());
    for (RowHistory row : histories) {
      if (Objects.equals(row.original, row.last.before())
          && Objects.equals(row.current, row.last.after())) {
        result.add(row.last);
      } else if (row.original != null || row.current != null) {
        result.add(row.last.with(row.original, row.current));
      }
    }
    return result;
  }

  /** Groups net effects into statement groups: all deletes, then all updates, then all inserts. */
  static List<StatementGroup> groups(List<RowChange> effects) {
    record Group(RowChange.Kind kind, KeyedTable table, Object presence) {}
    Map<Group, StatementGroup> groups = new LinkedHashMap<>();
    Group group = null;
    List<RowChange> members = List.of();
    for (RowChange effect : effects) {
      Row after = effect.after();
      Object presence = after == null ? effect.kind() : after.absentColumnsKey();
      if (group == null
          || group.kind() != effect.kind()
          || !group.table().equals(effect.table())
          || !Objects.equals(group.presence(), presence)) {
        group = new Group(effect.kind(), effect.table(), presence);
        members =
            groups
                .computeIfAbsent(
                    group, unused -> new StatementGroup(effect.kind(), new ArrayList<>()))
                .changes();
      }
      members.add(effect);
    }
    // A fixed order of tables makes the same statements recur, so that they stay prepared.
    return groups.values().stream()
        .sorted(
            Comparator.comparing(StatementGroup::kind)
                .thenComparingInt(statementGroup -> statementGroup.table().name().hashCode()))
        .toList();
  }
}
