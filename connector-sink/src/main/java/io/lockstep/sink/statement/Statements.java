package io.lockstep.sink.statement;

import static java.util.stream.Collectors.joining;

import io.lockstep.protocol.Unit;
import io.lockstep.scheduler.Change;
import io.lockstep.scheduler.Step;
import io.lockstep.sink.table.Binding;
import io.lockstep.sink.table.TargetColumn;
import java.util.ArrayList;
import java.util.BitSet;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import org.jspecify.annotations.Nullable;

/**
 * The statements that make a step. An update or a delete raises unless it finds exactly its rows.
 */
public final class Statements {
  /**
   * A value this long is stored apart from its row, and is worth a statement that leaves it there.
   */
  private static final int TOASTED_CHARS = 1_500;

  private static final int MOST_VARIANTS = 16;

  /**
   * Changes that can share a statement: an index finds them all or none, and the same large values
   * stay.
   */
  private record Variant(boolean indexed, @Nullable BitSet kept) {}

  private Statements() {}

  public static List<Command> of(Step step, Binding binding) {
    if (step.kind() == Change.Kind.INSERT) {
      return List.of(insert(step.changes(), binding));
    }
    List<Command> commands = new ArrayList<>(1);
    variants(step, binding)
        .forEach(
            (variant, changes) -> {
              Binding.Key key = variant.indexed() ? binding.lookup() : null;
              commands.add(
                  step.kind() == Change.Kind.DELETE
                      ? delete(changes, binding, key)
                      : update(changes, binding, key));
            });
    return commands;
  }

  private static Map<Variant, List<Change>> variants(Step step, Binding binding) {
    Binding.Key key = binding.lookup();
    if (!step.table().isMultiset()) {
      return Map.of(new Variant(true, null), step.changes());
    }
    Map<Variant, List<Change>> variants = new LinkedHashMap<>();
    for (Change change : step.changes()) {
      boolean indexed = key != null && key.covers(change.oldRow());
      boolean splits =
          indexed && step.kind() == Change.Kind.UPDATE && variants.size() < MOST_VARIANTS;
      variants
          .computeIfAbsent(
              new Variant(indexed, splits ? largeAndUnchanged(change, binding) : null),
              unused -> new ArrayList<>())
          .add(change);
    }
    return variants;
  }

  private static @Nullable BitSet largeAndUnchanged(Change change, Binding binding) {
    BitSet kept = null;
    for (Binding.Slot slot : binding.written()) {
      String value = change.newRow().get(slot.index());
      if (value != null && value.length() > TOASTED_CHARS && !differs(change, slot)) {
        kept = kept == null ? new BitSet() : kept;
        kept.set(slot.index());
      }
    }
    return kept;
  }

  private static boolean differs(Change change, Binding.Slot slot) {
    return !Objects.equals(change.oldRow().get(slot.index()), change.newRow().get(slot.index()));
  }

  /** Whether these inserts belong to a load that overwrites the rows with their keys. */
  public static boolean merges(List<Change> inserts, Binding binding) {
    Unit unit = inserts.get(0).unit();
    return unit.kind() != Unit.Kind.TRANSACTION
        && (binding.isMerged() || (unit.isStock() && binding.canMerge()));
  }

  private static Command insert(List<Change> changes, Binding binding) {
    String into = "INSERT INTO " + binding.target().name().sql();
    if (binding.written().isEmpty()) {
      return Command.of(into + " SELECT FROM generate_series(1, ?)", changes.size());
    }
    Columns columns = new Columns(changes);
    binding.written().forEach(slot -> columns.add(slot, Change::newRow));
    String sql =
        into + " (" + names(binding.written()) + ") OVERRIDING SYSTEM VALUE " + columns.sql();
    if (merges(changes, binding)) {
      String set =
          binding.written().stream()
              .map(Binding.Slot::column)
              .filter(column -> !column.alwaysIdentity())
              .map(column -> column.sql() + " = excluded." + column.sql())
              .collect(joining(", "));
      sql +=
          " ON CONFLICT ("
              + names(binding.uniqueKeys().get(0).slots())
              + (set.isEmpty() ? ") DO NOTHING" : ") DO UPDATE SET " + set);
    }
    return new Command(sql, columns.parameters(), false);
  }

  static String names(List<Binding.Slot> slots) {
    return slots.stream().map(slot -> slot.column().sql()).collect(joining(", "));
  }

  private static Command delete(List<Change> changes, Binding binding, Binding.@Nullable Key key) {
    Columns columns = new Columns(changes);
    Lookup lookup = Lookup.of(binding, key, changes, columns);
    return counted(
        lookup, "done AS (" + deleteFrom(binding, lookup) + " RETURNING 1)", columns, changes);
  }

  private static String deleteFrom(Binding binding, Lookup lookup) {
    return "DELETE FROM "
        + binding.target().rows()
        + " t USING "
        + lookup.from()
        + " WHERE "
        + lookup.where();
  }

  private static Command update(List<Change> changes, Binding binding, Binding.@Nullable Key key) {
    Columns columns = new Columns(changes);
    Map<TargetColumn, String> values = new LinkedHashMap<>();
    for (Binding.Slot slot : binding.written()) {
      if (changes.get(0).newRow().has(slot.index())
          && (!slot.identifying() || changes.stream().anyMatch(change -> differs(change, slot)))) {
        values.put(slot.column(), columns.add(slot, Change::newRow));
      }
    }
    Lookup lookup = Lookup.of(binding, key, changes, columns);
    if (values.keySet().stream().anyMatch(TargetColumn::alwaysIdentity)) {
      return counted(lookup, move(binding, lookup, values), columns, changes);
    }
    if (values.isEmpty()) {
      binding.written().stream()
          .map(Binding.Slot::column)
          .filter(column -> !column.alwaysIdentity())
          .findFirst()
          .ifPresent(column -> values.put(column, "t." + column.sql()));
    }
    String table = binding.target().rows() + " t";
    String set =
        values.entrySet().stream()
            .map(each -> each.getKey().sql() + " = " + each.getValue())
            .collect(joining(", "));
    String statement =
        values.isEmpty()
            ? "SELECT FROM " + table + ", " + lookup.from() + " WHERE " + lookup.where()
            : "UPDATE "
                + table
                + " SET "
                + set
                + " FROM "
                + lookup.from()
                + " WHERE "
                + lookup.where()
                + " RETURNING 1";
    return counted(lookup, "done AS (" + statement + ")", columns, changes);
  }

  /**
   * An update as a delete and an insert, which is the only way to set a GENERATED ALWAYS identity.
   */
  private static String move(Binding binding, Lookup lookup, Map<TargetColumn, String> values) {
    List<TargetColumn> stored =
        binding.target().columns().values().stream().filter(column -> !column.generated()).toList();
    return "gone AS ("
        + deleteFrom(binding, lookup)
        + " RETURNING "
        + stored.stream()
            .map(column -> values.getOrDefault(column, "t." + column.sql()) + " AS " + column.sql())
            .collect(joining(", "))
        + "), done AS (INSERT INTO "
        + binding.target().name().sql()
        + " ("
        + stored.stream().map(TargetColumn::sql).collect(joining(", "))
        + ") OVERRIDING SYSTEM VALUE TABLE gone RETURNING 1)";
  }

  private static Command counted(
      Lookup lookup, String done, Columns columns, List<Change> changes) {
    return new Command(
        lookup.planned(
            "WITH " + lookup.with() + done + " SELECT lockstep.expect(count(*), ?) FROM done"),
        columns.parameters(changes.size()),
        lookup.scans());
  }

  /** Reads, as JSON, the row that has the same key as a change's new row. */
  public static Command rival(Change change, Binding binding, Binding.Key key) {
    Columns columns = new Columns(List.of(change));
    String where = Lookup.matches(key, Change::newRow, columns);
    return new Command(
        "SELECT to_jsonb(t.*)::text FROM "
            + binding.target().rows()
            + " t, ("
            + columns.sql()
            + ") v WHERE "
            + where
            + " FOR UPDATE OF t",
        columns.parameters(),
        false);
  }

  /**
   * Deletes, and returns as JSON, the row that has a new row's key, unless that is the row being
   * updated.
   */
  public static Command evict(Change change, Binding binding, Binding.Key key) {
    Columns columns = new Columns(List.of(change));
    String where = Lookup.matches(key, Change::newRow, columns);
    if (change.before() != null) {
      Binding.Key own = binding.lookup();
      if (own != null && own.unique() && own.covers(change.oldRow())) {
        where += " AND (" + Lookup.matches(own, Change::oldRow, columns) + ") IS NOT TRUE";
      } else {
        columns.addSignature(binding.identity());
        where += " AND " + Lookup.signature(binding) + " <> v.sig";
      }
    }
    return new Command(
        "DELETE FROM "
            + binding.target().rows()
            + " t USING ("
            + columns.sql()
            + ") v WHERE "
            + where
            + " RETURNING to_jsonb(t.*)::text",
        columns.parameters(),
        false);
  }
}
