package io.lockstep.sink.statement;

import static java.util.stream.Collectors.joining;

import io.lockstep.postgres.catalog.ColumnDefinition;
import io.lockstep.postgres.jdbc.BoundStatement;
import io.lockstep.protocol.CommitUnit;
import io.lockstep.scheduler.batch.RowChange;
import io.lockstep.scheduler.batch.StatementGroup;
import io.lockstep.sink.schema.TableMapping;
import java.util.ArrayList;
import java.util.BitSet;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import org.jspecify.annotations.Nullable;

/**
 * Builds the SQL for a statement group. An update or a delete raises an error unless it finds
 * exactly its rows, except in the catch-up of a load.
 */
public final class DmlBuilder {
  /** A value this long is likely TOASTed, and worth a statement that does not rewrite it. */
  private static final int TOASTED_CHARS = 1_500;

  private static final int MOST_VARIANTS = 16;

  /**
   * Changes that can share a statement: an index finds them all or none, and the same large values
   * stay.
   */
  private record Variant(boolean indexed, @Nullable BitSet kept) {}

  private DmlBuilder() {}

  public static List<BoundStatement> of(StatementGroup group, TableMapping mapping) {
    if (group.kind() == RowChange.Kind.INSERT) {
      return List.of(insert(group.changes(), mapping));
    }
    List<BoundStatement> statements = new ArrayList<>(1);
    variants(group, mapping)
        .forEach(
            (variant, changes) -> {
              TableMapping.Key key = variant.indexed() ? mapping.lookup() : null;
              statements.add(
                  group.kind() == RowChange.Kind.DELETE
                      ? delete(changes, mapping, key)
                      : update(changes, mapping, key));
            });
    return statements;
  }

  private static Map<Variant, List<RowChange>> variants(
      StatementGroup group, TableMapping mapping) {
    TableMapping.Key key = mapping.lookup();
    if (!group.table().isMultiset()) {
      return Map.of(new Variant(true, null), group.changes());
    }
    Map<Variant, List<RowChange>> variants = new LinkedHashMap<>();
    for (RowChange change : group.changes()) {
      boolean indexed = key != null && key.covers(change.oldRow());
      boolean splits =
          indexed && group.kind() == RowChange.Kind.UPDATE && variants.size() < MOST_VARIANTS;
      variants
          .computeIfAbsent(
              new Variant(indexed, splits ? largeAndUnchanged(change, mapping) : null),
              unused -> new ArrayList<>())
          .add(change);
    }
    return variants;
  }

  private static @Nullable BitSet largeAndUnchanged(RowChange change, TableMapping mapping) {
    BitSet kept = null;
    for (TableMapping.MappedColumn mapped : mapping.written()) {
      if (change.newRow().length(mapped.index()) > TOASTED_CHARS && !differs(change, mapped)) {
        kept = kept == null ? new BitSet() : kept;
        kept.set(mapped.index());
      }
    }
    return kept;
  }

  private static boolean differs(RowChange change, TableMapping.MappedColumn mapped) {
    return !change.oldRow().sameValue(mapped.index(), change.newRow());
  }

  /** Whether these inserts belong to a load that overwrites the rows with their keys. */
  public static boolean merges(List<RowChange> inserts, TableMapping mapping) {
    return inserts.get(0).unit().kind() != CommitUnit.Kind.TRANSACTION
        && mapping.overwritesOnLoad();
  }

  private static BoundStatement insert(List<RowChange> changes, TableMapping mapping) {
    String into = "INSERT INTO " + mapping.target().name().sql();
    if (mapping.written().isEmpty()) {
      return BoundStatement.of(into + " SELECT FROM generate_series(1, ?)", changes.size());
    }
    UnnestParameters columns = new UnnestParameters(changes);
    mapping.written().forEach(mapped -> columns.add(mapped, RowChange::newRow));
    String sql =
        into + " (" + names(mapping.written()) + ") OVERRIDING SYSTEM VALUE " + columns.sql();
    if (merges(changes, mapping)) {
      String set =
          mapping.written().stream()
              .map(TableMapping.MappedColumn::column)
              .filter(column -> !column.alwaysIdentity())
              .map(column -> column.sql() + " = excluded." + column.sql())
              .collect(joining(", "));
      sql +=
          " ON CONFLICT ("
              + names(mapping.uniqueKeys().get(0).columns())
              + (set.isEmpty() ? ") DO NOTHING" : ") DO UPDATE SET " + set);
    }
    return new BoundStatement(sql, columns.parameters(), false);
  }

  public static String names(List<TableMapping.MappedColumn> mappedColumns) {
    return mappedColumns.stream().map(mapped -> mapped.column().sql()).collect(joining(", "));
  }

  private static BoundStatement delete(
      List<RowChange> changes, TableMapping mapping, TableMapping.@Nullable Key key) {
    UnnestParameters columns = new UnnestParameters(changes);
    RowMatcher matcher = RowMatcher.of(mapping, key, changes, columns);
    String done = "done AS (" + deleteFrom(mapping, matcher) + " RETURNING 1)";
    return changes.get(0).unit().kind() == CommitUnit.Kind.CATCH_UP
        ? new BoundStatement(
            matcher.planned("WITH " + matcher.with() + done + " SELECT count(*) FROM done"),
            columns.parameters(),
            matcher.scans())
        : counted(matcher, done, columns, changes);
  }

  private static String deleteFrom(TableMapping mapping, RowMatcher matcher) {
    return "DELETE FROM "
        + mapping.target().rows()
        + " t USING "
        + matcher.from()
        + " WHERE "
        + matcher.where();
  }

  private static BoundStatement update(
      List<RowChange> changes, TableMapping mapping, TableMapping.@Nullable Key key) {
    UnnestParameters columns = new UnnestParameters(changes);
    Map<ColumnDefinition, String> values = new LinkedHashMap<>();
    for (TableMapping.MappedColumn mapped : mapping.written()) {
      if (changes.get(0).newRow().has(mapped.index())
          && (!mapped.identifying()
              || changes.stream().anyMatch(change -> differs(change, mapped)))) {
        values.put(mapped.column(), columns.add(mapped, RowChange::newRow));
      }
    }
    RowMatcher matcher = RowMatcher.of(mapping, key, changes, columns);
    if (values.keySet().stream().anyMatch(ColumnDefinition::alwaysIdentity)) {
      return counted(matcher, move(mapping, matcher, values), columns, changes);
    }
    if (values.isEmpty()) {
      mapping.written().stream()
          .map(TableMapping.MappedColumn::column)
          .filter(column -> !column.alwaysIdentity())
          .findFirst()
          .ifPresent(column -> values.put(column, "t." + column.sql()));
    }
    String table = mapping.target().rows() + " t";
    String set =
        values.entrySet().stream()
            .map(each -> each.getKey().sql() + " = " + each.getValue())
            .collect(joining(", "));
    String statement =
        values.isEmpty()
            ? "SELECT FROM " + table + ", " + matcher.from() + " WHERE " + matcher.where()
            : "UPDATE "
                + table
                + " SET "
                + set
                + " FROM "
                + matcher.from()
                + " WHERE "
                + matcher.where()
                + " RETURNING 1";
    return counted(matcher, "done AS (" + statement + ")", columns, changes);
  }

  /**
   * An update as a delete and an insert, which is the only way to set a GENERATED ALWAYS identity.
   */
  private static String move(
      TableMapping mapping, RowMatcher matcher, Map<ColumnDefinition, String> values) {
    List<ColumnDefinition> stored =
        mapping.target().columns().values().stream().filter(column -> !column.generated()).toList();
    return "gone AS ("
        + deleteFrom(mapping, matcher)
        + " RETURNING "
        + stored.stream()
            .map(column -> values.getOrDefault(column, "t." + column.sql()) + " AS " + column.sql())
            .collect(joining(", "))
        + "), done AS (INSERT INTO "
        + mapping.target().name().sql()
        + " ("
        + stored.stream().map(ColumnDefinition::sql).collect(joining(", "))
        + ") OVERRIDING SYSTEM VALUE TABLE gone RETURNING 1)";
  }

  private static BoundStatement counted(
      RowMatcher matcher, String done, UnnestParameters columns, List<RowChange> changes) {
    return new BoundStatement(
        matcher.planned(
            "WITH " + matcher.with() + done + " SELECT lockstep.expect(count(*), ?) FROM done"),
        columns.parameters(changes.size()),
        matcher.scans());
  }

  /** Reads, as JSON, the row that has the same key as a change's new row. */
  public static BoundStatement rival(RowChange change, TableMapping mapping, TableMapping.Key key) {
    UnnestParameters columns = new UnnestParameters(List.of(change));
    String where = RowMatcher.matches(key, RowChange::newRow, columns);
    return new BoundStatement(
        "SELECT to_jsonb(t.*)::text FROM "
            + mapping.target().rows()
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
  public static BoundStatement evict(RowChange change, TableMapping mapping, TableMapping.Key key) {
    UnnestParameters columns = new UnnestParameters(List.of(change));
    String where = RowMatcher.matches(key, RowChange::newRow, columns);
    if (change.before() != null) {
      TableMapping.Key own = mapping.lookup();
      if (own != null && own.unique() && own.covers(change.oldRow())) {
        where += " AND (" + RowMatcher.matches(own, RowChange::oldRow, columns) + ") IS NOT TRUE";
      } else {
        columns.addSignature(mapping.identity());
        where += " AND " + RowMatcher.signature(mapping) + " <> v.sig";
      }
    }
    return new BoundStatement(
        "DELETE FROM "
            + mapping.target().rows()
            + " t USING ("
            + columns.sql()
            + ") v WHERE "
            + where
            + " RETURNING to_jsonb(t.*)::text",
        columns.parameters(),
        false);
  }
}
