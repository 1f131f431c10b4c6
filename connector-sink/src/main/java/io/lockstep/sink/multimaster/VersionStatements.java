package io.lockstep.sink.multimaster;

import static java.util.Objects.requireNonNull;
import static java.util.stream.Collectors.joining;

import io.lockstep.postgres.catalog.ColumnDefinition;
import io.lockstep.postgres.jdbc.BoundStatement;
import io.lockstep.scheduler.batch.RowChange;
import io.lockstep.scheduler.multimaster.RowVersion;
import io.lockstep.sink.schema.TableMapping;
import io.lockstep.sink.statement.DmlBuilder;
import io.lockstep.sink.statement.RowMatcher;
import io.lockstep.sink.statement.UnnestParameters;
import java.util.Arrays;
import java.util.List;
import java.util.StringJoiner;
import java.util.stream.IntStream;

/**
 * The statements that read a table's rows and their versions by primary key, and write the
 * versions. A result's first column is the key's index.
 */
final class VersionStatements {
  private final TableMapping mapping;
  private final TableMapping.Key key;
  private final String versions;
  private final String order;

  /**
   * {@code versions} is the table of versions, as SQL. It has the key's columns under their own
   * names.
   */
  VersionStatements(TableMapping mapping, String versions) {
    this.mapping = mapping;
    this.key = requireNonNull(mapping.lookup());
    this.versions = versions;
    this.order =
        key.columns().stream()
            .map(mapped -> "t." + mapped.column().sql())
            .collect(joining(", ", " ORDER BY ", ""));
  }

  /**
   * Locks the rows, and reads their written columns as pgoutput prints them. A cast to text differs
   * from that for some types.
   */
  BoundStatement lockRows(List<RowChange> keys) {
    return lock(
        mapping.target().rows(),
        keys,
        mapping.written().stream()
            .map(mapped -> "t." + mapped.column().sql())
            .map(
                column -> "CASE WHEN num_nulls(" + column + ") = 0 THEN concat(" + column + ") END")
            .collect(joining(", ")));
  }

  BoundStatement lockVersions(List<RowChange> keys) {
    return lock(
        versions,
        keys,
        "t.lockstep_time, t.lockstep_node, t.lockstep_buried IS NOT NULL AND t.lockstep_time > 0, t.lockstep_carried, t.ctid");
  }

  private BoundStatement lock(String table, List<RowChange> keys, String selected) {
    UnnestParameters columns = new UnnestParameters(keys);
    String where = RowMatcher.matches(key, RowChange::latestRow, columns);
    columns.addArray("n", IntStream.range(0, keys.size()).toArray());
    return new BoundStatement(
        "SELECT v.n, "
            + selected
            + " FROM ("
            + columns.sql()
            + ") v, "
            + table
            + " t WHERE "
            + where
            + order
            + " FOR NO KEY UPDATE OF t",
        columns.parameters(),
        false);
  }

  /** Gives these versions to the keys that have none, so that each has a row to lock. */
  BoundStatement reserve(List<RowChange> keys, List<RowVersion> values) {
    UnnestParameters columns = new UnnestParameters(keys);
    String names =
        key.columns().stream()
            .map(mapped -> columns.add(mapped, RowChange::latestRow))
            .collect(joining(", "));
    add(columns, values);
    return new BoundStatement(
        "INSERT INTO "
            + versions
            + " ("
            + DmlBuilder.names(key.columns())
            + ", lockstep_time, lockstep_node, lockstep_buried) SELECT "
            + names
            + ", v.at, v.node, CASE WHEN v.deleted THEN v.at END FROM ("
            + columns.sql()
            + ") v ORDER BY "
            + names
            + " ON CONFLICT DO NOTHING",
        columns.parameters(),
        false);
  }

  BoundStatement store(List<RowChange> keys, List<RowVersion> values) {
    UnnestParameters columns = new UnnestParameters(keys);
    String where = RowMatcher.matches(key, RowChange::latestRow, columns);
    add(columns, values);
    return new BoundStatement(
        "UPDATE "
            + versions
            + " t SET lockstep_time = v.at, lockstep_node = v.node, lockstep_buried = CASE WHEN v.deleted THEN v.at END, lockstep_carried = v.carried FROM ("
            + columns.sql()
            + ") v WHERE "
            + where,
        columns.parameters(),
        false);
  }

  private static void add(UnnestParameters columns, List<RowVersion> values) {
    columns.addArray("at", values.stream().mapToLong(RowVersion::time).toArray());
    columns.addArray("node", values.stream().map(RowVersion::node).toArray(String[]::new));
    columns.addArray("deleted", values.stream().map(RowVersion::deleted).toArray(Boolean[]::new));
    columns.addArray("carried", values.stream().map(RowVersion::remainder).toArray(String[]::new));
  }

  /** Locks the rows that {@link #fill} would change, and reads each as JSON. */
  BoundStatement lockUnfilled(AddedColumn added, String peer) {
    return new BoundStatement(
        "SELECT to_jsonb(t.*) FROM "
            + added.rows()
            + " t, "
            + unfilled(added)
            + " FOR NO KEY UPDATE OF t, v",
        Arrays.asList(peer, added.column().missing()),
        true);
  }

  /** Sets a column that the peer has added to its default, in the rows that the peer wrote last. */
  BoundStatement fill(AddedColumn added, String peer) {
    ColumnDefinition column = column(added);
    return new BoundStatement(
        "UPDATE "
            + added.rows()
            + " t SET "
            + column.sql()
            + " = ?::text::"
            + column.baseSql()
            + " FROM "
            + unfilled(added),
        Arrays.asList(added.column().missing(), peer, added.column().missing()),
        true);
  }

  private String unfilled(AddedColumn added) {
    StringJoiner sameKey = new StringJoiner(" AND ");
    for (int i = 0; i < key.columns().size(); i++) {
      ColumnDefinition part = key.columns().get(i).column();
      sameKey.add(
          "v.%1$s::%2$s %3$s t.%1$s::%2$s"
              .formatted(part.sql(), part.baseSql(), key.operators().get(i)));
    }
    return "%s v WHERE %s AND v.lockstep_node = ? AND %s"
        .formatted(versions, sameKey, column(added).differsSql("t."));
  }

  private ColumnDefinition column(AddedColumn added) {
    return requireNonNull(mapping.target().columns().get(added.column().name()));
  }

  /** Reads the primary key of the row that has a change's new values in another unique key. */
  static BoundStatement rivalKey(RowChange change, TableMapping mapping, TableMapping.Key other) {
    UnnestParameters columns = new UnnestParameters(List.of(change));
    String where = RowMatcher.matches(other, RowChange::newRow, columns);
    return new BoundStatement(
        requireNonNull(mapping.lookup()).columns().stream()
                .map(mapped -> "t." + mapped.column().sql())
                .collect(joining(", ", "SELECT '(' || concat_ws(', ', ", ") || ')'"))
            + " FROM "
            + mapping.target().rows()
            + " t, ("
            + columns.sql()
            + ") v WHERE "
            + where,
        columns.parameters(),
        false);
  }
}
