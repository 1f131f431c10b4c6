package io.lockstep.sink.apply;

import com.fasterxml.jackson.jr.ob.JSON;
import io.lockstep.postgres.jdbc.BoundStatement;
import io.lockstep.postgres.jdbc.Sql;
import io.lockstep.protocol.Column;
import io.lockstep.protocol.Lsn;
import io.lockstep.protocol.TableSchema;
import io.lockstep.scheduler.batch.Change;
import io.lockstep.scheduler.batch.Row;
import io.lockstep.sink.config.SinkConfig;
import io.lockstep.sink.config.TableRouter;
import io.lockstep.sink.metrics.SinkMetrics;
import io.lockstep.sink.multimaster.LatestWinsApplier;
import io.lockstep.sink.schema.AddedColumn;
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
import java.util.stream.Collectors;
import org.jspecify.annotations.Nullable;

/** Keeps what a policy or a skip overwrote or left out, in the transaction that did so. */
final class ConflictLog implements LatestWinsApplier.Log {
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

  ConflictLog(Connection connection, SinkConfig config, String stream, SinkMetrics metrics) {
    this.connection = connection;
    this.router = config.router();
    this.stream = stream;
    this.metrics = metrics;
  }

  /** The source's change was made, in place of that row of the target if there is one. */
  void applied(ConflictKind kind, Change change, @Nullable String targetRow) throws SQLException {
    keep(kind.label(), "applied", List.of(change), new String[] {targetRow});
  }

  void dropped(ConflictKind kind, Change change) throws SQLException {
    keep(kind.label(), "dropped", List.of(change), new String[0]);
  }

  void skipped(List<Change> changes) throws SQLException {
    keep("skipped", "dropped", changes, new String[0]);
  }

  @Override
  public boolean overwritten(AddedColumn added, BoundStatement rows) throws SQLException {
    String kind = ConflictKind.UPDATE_ORIGIN_DIFFERS.label();
    Change cause = added.cause();
    List<@Nullable Object> parameters =
        new ArrayList<>(
            Arrays.asList(
                stream,
                kind,
                Lsn.format(cause.unit().commitLsn()),
                cause.unit().xid(),
                cause.table().name().toString(),
                added.column().name(),
                added.column().missing()));
    parameters.addAll(rows.parameters());
    int count =
        Sql.query(
                connection,
                OVERWRITTEN.formatted(rows.sql()),
                row -> row.getInt(1),
                parameters.toArray())
            .get(0);
    metrics.conflicts(kind, count);
    return count > 0;
  }

  @Override
  public void settled(List<LatestWinsApplier.Conflict> conflicts) throws SQLException {
    for (List<LatestWinsApplier.Conflict> alike :
        conflicts.stream()
            .collect(
                Collectors.groupingBy(
                    conflict -> Map.entry(ConflictKind.of(conflict), conflict.won())))
            .values()) {
      keep(
          ConflictKind.of(alike.get(0)).label(),
          alike.get(0).won() ? "applied" : "dropped",
          alike.stream().map(LatestWinsApplier.Conflict::change).toList(),
          alike.stream()
              .map(conflict -> json(conflict.change().table().schema(), conflict.row(), false))
              .toArray(String[]::new));
    }
  }

  private void keep(
      String kind, String resolution, List<Change> changes, @Nullable String[] targetRows)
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
        each(changes, change -> json(change.table().schema(), change.before(), true)),
        each(changes, change -> json(change.table().schema(), change.after(), false)),
        targetRows);
    metrics.conflicts(kind, changes.size());
  }

  private static @Nullable String[] each(
      List<Change> changes, Function<Change, @Nullable String> value) {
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
