package io.lockstep.sink.apply;

import com.fasterxml.jackson.jr.ob.JSON;
import io.lockstep.postgres.jdbc.BoundStatement;
import io.lockstep.postgres.jdbc.Sql;
import io.lockstep.protocol.Column;
import io.lockstep.protocol.Lsn;
import io.lockstep.protocol.Row;
import io.lockstep.protocol.TableSchema;
import io.lockstep.scheduler.batch.Change;
import io.lockstep.scheduler.batch.RowChange;
import io.lockstep.sink.config.SinkConfig;
import io.lockstep.sink.config.TableRouter;
import io.lockstep.sink.metrics.SinkMetrics;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.sql.Connection;
import java.sql.SQLException;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.function.Function;
import org.jspecify.annotations.Nullable;

/**
 * Writes what a conflict policy or a skip overwrote or left out to {@code lockstep.conflicts}, in
 * the same transaction.
 */
public final class ConflictLog {
  private static final String INSERT =
      """
      INSERT INTO lockstep.conflicts (name, kind, resolution, commit_lsn, xid, source_table, operation, source_old, source_new, target_row)
      SELECT ?, ?, ?, unnest(?)::pg_lsn, unnest(?), unnest(?), unnest(?), unnest(?)::jsonb, unnest(?)::jsonb, unnest(?)::jsonb
      """;

  private static final String OVERWRITTEN =
      """
      WITH kept AS (INSERT INTO lockstep.conflicts (name, kind, resolution, commit_lsn, xid, source_table, operation, source_new, target_row)
        SELECT ?, ?, 'applied', ?::pg_lsn, ?, ?, 'update', jsonb_build_object(?::text, ?::text), * FROM (%s) lost RETURNING 1)
      SELECT count(*) FROM kept""";

  private final Connection connection;
  private final TableRouter router;
  private final String stream;
  private final SinkMetrics metrics;

  public ConflictLog(Connection connection, SinkConfig config, String stream, SinkMetrics metrics) {
    this.connection = connection;
    this.router = config.router();
    this.stream = stream;
    this.metrics = metrics;
  }

  /** Logs that the source's change was applied, over {@code targetRow} if there is one. */
  void applied(ConflictKind kind, Change change, @Nullable String targetRow) throws SQLException {
    keep(kind.label(), "applied", List.of(change), new String[] {targetRow});
  }

  void dropped(ConflictKind kind, Change change) throws SQLException {
    keep(kind.label(), "dropped", List.of(change), new String[0]);
  }

  void skipped(List<Change> changes) throws SQLException {
    keep("skipped", "dropped", changes, new String[0]);
  }

  /**
   * Keeps the rows that a query reads as JSON, whose value in a new column is about to be
   * overwritten. Says whether there are any.
   */
  public boolean overwritten(Change cause, Column column, BoundStatement rows) throws SQLException {
    String kind = ConflictKind.UPDATE_ORIGIN_DIFFERS.label();
    List<@Nullable Object> parameters =
        new ArrayList<>(
            Arrays.asList(
                stream,
                kind,
                Lsn.format(cause.unit().commitLsn()),
                cause.unit().xid(),
                cause.table().name().toString(),
                column.name(),
                column.missing()));
    parameters.addAll(rows.parameters());
    int count =
        (int) Sql.number(connection, OVERWRITTEN.formatted(rows.sql()), parameters.toArray());
    metrics.conflicts(kind, count);
    return count > 0;
  }

  /**
   * Keeps conflicts of one kind that were settled alike, each with the target's row if it had one.
   */
  public void settled(
      ConflictKind kind, boolean applied, List<RowChange> changes, List<@Nullable Row> targetRows)
      throws SQLException {
    @Nullable String[] rows = new String[changes.size()];
    Arrays.setAll(rows, i -> json(changes.get(i).table().schema(), targetRows.get(i), false));
    keep(kind.label(), applied ? "applied" : "dropped", changes, rows);
  }

  private void keep(
      String kind, String resolution, List<? extends Change> changes, @Nullable String[] targetRows)
      throws SQLException {
    Sql.run(
        connection,
        INSERT,
        stream,
        kind,
        resolution,
        each(changes, change -> Lsn.format(change.unit().commitLsn())),
        changes.stream().mapToLong(change -> change.unit().xid()).toArray(),
        each(changes, change -> change.table().name().toString()),
        each(changes, change -> change.kind().name().toLowerCase(Locale.ROOT)),
        each(
            changes,
            change ->
                change instanceof RowChange row
                    ? json(row.table().schema(), row.before(), true)
                    : null),
        each(
            changes,
            change ->
                change instanceof RowChange row
                    ? json(row.table().schema(), row.after(), false)
                    : null),
        targetRows);
    metrics.conflicts(kind, changes.size());
  }

  private static @Nullable String[] each(
      List<? extends Change> changes, Function<Change, @Nullable String> value) {
    return changes.stream().map(value).toArray(String[]::new);
  }

  private @Nullable String json(TableSchema schema, @Nullable Row row, boolean identityOnly) {
    if (row == null) {
      return null;
    }
    Map<String, @Nullable String> values = new LinkedHashMap<>();
    for (int i = 0; i < schema.columns().size(); i++) {
      Column column = schema.columns().get(i);
      if (row.has(i)
          && router.applies(schema, column.name())
          && (column.identifying() || !identityOnly)) {
        values.put(column.name(), row.get(i));
      }
    }
    try {
      return JSON.std.with(JSON.Feature.WRITE_NULL_PROPERTIES).asString(values);
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
  }
}
