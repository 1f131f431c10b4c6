package io.lockstep.sink.multimaster;

import io.lockstep.postgres.jdbc.Sql;
import io.lockstep.protocol.Row;
import io.lockstep.scheduler.batch.Change;
import io.lockstep.scheduler.batch.RowChange;
import io.lockstep.scheduler.multimaster.RemoteWrite;
import io.lockstep.scheduler.multimaster.RowVersion;
import io.lockstep.sink.schema.TableMapping;
import io.lockstep.sink.target.CannotApplyException;
import io.lockstep.sink.target.TargetConnections;
import io.lockstep.sink.target.WaitingException;
import java.sql.Connection;
import java.sql.SQLException;
import java.sql.SQLTransientException;
import java.util.List;
import java.util.Set;
import java.util.stream.IntStream;
import org.jspecify.annotations.Nullable;

/**
 * One table's rows and their versions on this node, read and written by key. One thread owns it.
 */
final class RowVersionStore {
  /** This node's row and version for a remote write's key. */
  record Held(@Nullable Row row, RowVersion version) {}

  /**
   * Two writes have keys that are equal and print differently, as 1.0 and 1.00 do. They must be
   * settled one after the other.
   */
  static final class AmbiguousKeyException extends RuntimeException {}

  private final Connection connection;
  private final TableMapping mapping;
  private final VersionStatements statements;

  private RowVersionStore(Connection connection, TableMapping mapping, String versions) {
    this.connection = connection;
    this.mapping = mapping;
    this.statements = new VersionStatements(mapping, versions);
  }

  /** Finds the table of versions, which this node's own source connector installs. */
  static RowVersionStore open(
      Connection connection, TableMapping mapping, Change first, String peer) throws SQLException {
    List<List<String>> found =
        !areKept(connection)
            ? List.of()
            : Sql.query(
                connection,
                "SELECT versions, node FROM lockstep.versioned WHERE relation = coalesce(pg_partition_root(?::regclass), ?::regclass)",
                row -> List.of(row.getString(1), row.getString(2)),
                mapping.target().name().sql(),
                mapping.target().name().sql());
    if (found.isEmpty()) {
      throw new WaitingException(
          "a source connector with a node.name to capture this node's table %s, which has no versions yet"
              .formatted(mapping.target().name()));
    }
    if (found.get(0).get(1).equals(peer)) {
      throw new CannotApplyException(
          first,
          "this node and the source both have node.name=%s. Give each node its own, and restart the task."
              .formatted(peer));
    }
    if (!Sql.anyTrue(
        connection, "SELECT current_setting('session_replication_role') = 'replica'")) {
      throw new CannotApplyException(
          first,
          "this node's triggers would take the write for its own, because the sink's role may not set session_replication_role. %s, and restart the task."
              .formatted(TargetConnections.replicaRemedy(connection)));
    }
    return new RowVersionStore(connection, mapping, found.get(0).get(0));
  }

  static boolean areKept(Connection connection) throws SQLException {
    return Sql.anyTrue(connection, "SELECT to_regclass('lockstep.versioned') IS NOT NULL");
  }

  /** Locks each remote write's row and then its version, in the order that applications do. */
  List<Held> lock(List<RemoteWrite> writes) throws SQLException {
    List<RowChange> keys = writes.stream().map(RemoteWrite::last).toList();
    @Nullable Row[] rows = lockRows(keys);
    statements.reserve(keys, writes.stream().map(RemoteWrite::version).toList()).run(connection);
    RowVersion[] versions = new RowVersion[writes.size()];
    List<String> places =
        statements
            .lockVersions(keys)
            .query(
                connection,
                row -> {
                  versions[row.getInt(1)] =
                      new RowVersion(
                          row.getLong(2), row.getString(3), row.getBoolean(4), row.getString(5));
                  return row.getString(6);
                });
    if (Set.copyOf(places).size() < places.size()) {
      throw new AmbiguousKeyException();
    }
    boolean overtaken = false;
    for (int i = 0; i < versions.length; i++) {
      if (versions[i] == null) {
        throw new SQLTransientException("A tombstone was dropped meanwhile");
      }
      // Somebody may have inserted the row while this waited for its version.
      overtaken |=
          rows[i] == null && !versions[i].deleted() && !versions[i].equals(writes.get(i).version());
    }
    @Nullable Row[] current = overtaken ? lockRows(keys) : rows;
    return IntStream.range(0, versions.length)
        .mapToObj(i -> new Held(current[i], versions[i]))
        .toList();
  }

  private @Nullable Row[] lockRows(List<RowChange> keys) throws SQLException {
    int width = keys.get(0).table().schema().columns().size();
    List<Integer> absent =
        IntStream.range(0, width)
            .boxed()
            .filter(
                column -> mapping.written().stream().noneMatch(mapped -> mapped.index() == column))
            .toList();
    @Nullable Row[] rows = new Row[keys.size()];
    statements
        .lockRows(keys)
        .query(
            connection,
            row -> {
              @Nullable String[] values = new String[width];
              for (int i = 0; i < mapping.written().size(); i++) {
                values[mapping.written().get(i).index()] = row.getString(i + 2);
              }
              rows[row.getInt(1)] = new Row(values, absent);
              return true;
            });
    return rows;
  }

  VersionStatements statements() {
    return statements;
  }
}
