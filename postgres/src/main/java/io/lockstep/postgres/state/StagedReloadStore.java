package io.lockstep.postgres.state;

import io.lockstep.postgres.jdbc.Sql;
import io.lockstep.protocol.ControlMessageCodec;
import io.lockstep.protocol.Lsn;
import io.lockstep.protocol.QualifiedName;
import io.lockstep.protocol.TableSchema;
import java.sql.Connection;
import java.sql.SQLException;
import java.util.Iterator;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;

/** A stream's rows in {@code lockstep.staged} and {@code lockstep.reloads}. */
public record StagedReloadStore(Connection connection, String stream) {
  /** The columns that the sink's workers insert, in this order. */
  public static final List<String> COLUMNS =
      List.of("name", "reload", "copied", "number", "lsn", "xid", "micros", "last", "rows");

  public static final QualifiedName TABLE = new QualifiedName("lockstep", "staged");

  private static final int PAGE_ROWS = 2_000;
  private static final int PAGE_BYTES = 2 << 20;

  /**
   * A reload whose rows are all staged.
   *
   * @param lsn where it ended in the stream
   * @param loaded whether its copied rows have replaced the tables'
   */
  public record Reload(long id, long lsn, Map<Long, TableSchema> schemas, boolean loaded) {}

  /** A staged text or a part of one, with the end, the xid and the time of its unit. */
  public record Piece(long number, long lsn, long xid, long micros, boolean last, String text) {}

  /** The latest reload that has not ended, and how many of its pieces are staged. */
  public Optional<Map.Entry<Long, Long>> unfinished() throws SQLException {
    return Sql.first(
        connection,
        """
        SELECT reload, max(number) + 1 FROM lockstep.staged s WHERE name = ?
          AND NOT EXISTS (SELECT FROM lockstep.reloads r WHERE (r.name, r.reload) = (s.name, s.reload)) GROUP BY reload ORDER BY reload DESC LIMIT 1""",
        row -> Map.entry(row.getLong(1), row.getLong(2)),
        stream);
  }

  /** Whether a reload keeps some tables behind the stream. An older schema has no such reloads. */
  public boolean isPending() throws SQLException {
    return SchemaMigrator.has(connection, "reloads")
        && Sql.anyTrue(connection, "SELECT true FROM lockstep.reloads WHERE name = ?", stream);
  }

  /** Records that a reload is all staged, and deletes what was staged of any other. */
  public void end(Reload reload) throws SQLException {
    Sql.run(
        connection,
        "DELETE FROM lockstep.staged WHERE name = ? AND reload < ?; DELETE FROM lockstep.staged WHERE name = ? AND reload > ?",
        stream,
        reload.id(),
        stream,
        reload.id());
    Sql.run(
        connection,
        "INSERT INTO lockstep.reloads VALUES (?, ?, ?, ?, ?, ?)",
        stream,
        reload.id(),
        Lsn.format(reload.lsn()),
        reload.schemas().values().stream()
            .map(schema -> schema.table().toString())
            .toArray(String[]::new),
        reload.schemas().keySet().stream().mapToLong(id -> id).toArray(),
        reload.schemas().values().stream().map(ControlMessageCodec::write).toArray(String[]::new));
  }

  /** Locks the pending reload until the transaction ends, and returns it. */
  public Optional<Reload> lock() throws SQLException {
    return Sql.first(
        connection,
        "SELECT * FROM lockstep.reloads WHERE name = ? FOR UPDATE",
        row -> {
          Map<Long, TableSchema> schemas = new LinkedHashMap<>();
          Iterator<String> shapes = Sql.list(row, "shapes").iterator();
          for (long id : Sql.oids(row, "schema_ids")) {
            schemas.put(id, (TableSchema) ControlMessageCodec.read(shapes.next()).orElseThrow());
          }
          return new Reload(
              row.getLong("reload"),
              Lsn.parse(row.getString("lsn")),
              schemas,
              row.getBoolean("loaded"));
        },
        stream);
  }

  /** The number of the last piece of that kind, or -1. It ends a whole transaction. */
  public long last(Reload reload, boolean copied) throws SQLException {
    return Sql.number(
        connection,
        "SELECT coalesce(max(number), -1) FROM lockstep.staged WHERE (name, reload, copied) = (?, ?, ?)",
        stream,
        reload.id(),
        copied);
  }

  /** Deletes a few megabytes of the pieces after one number and up to another, and returns them. */
  public List<Piece> take(Reload reload, boolean copied, long after, long last)
      throws SQLException {
    List<Piece> pieces =
        Sql.query(
            connection,
            """
        SELECT number, lsn, xid, micros, last, rows FROM (
          SELECT *, sum(octet_length(rows)) OVER (ORDER BY number) - octet_length(rows) AS before FROM (
            SELECT * FROM lockstep.staged WHERE (name, reload, copied) = (?, ?, ?) AND number > ? AND number <= ? ORDER BY number LIMIT ?) page) sized
        WHERE before < ? ORDER BY number""",
            row ->
                new Piece(
                    row.getLong(1),
                    row.getLong(2),
                    row.getLong(3),
                    row.getLong(4),
                    row.getBoolean(5),
                    row.getString(6)),
            stream,
            reload.id(),
            copied,
            after,
            last,
            PAGE_ROWS,
            PAGE_BYTES);
    Sql.run(
        connection,
        "DELETE FROM lockstep.staged WHERE (name, reload, copied) = (?, ?, ?) AND number > ? AND number <= ?",
        stream,
        reload.id(),
        copied,
        after,
        pieces.get(pieces.size() - 1).number());
    return pieces;
  }

  public void markLoaded() throws SQLException {
    Sql.run(connection, "UPDATE lockstep.reloads SET loaded = true WHERE name = ?", stream);
  }

  /** Forgets the pending reload. */
  public void finish() throws SQLException {
    Sql.run(connection, "DELETE FROM lockstep.reloads WHERE name = ?", stream);
  }

  /** Forgets every reload, and its pieces. */
  public void discard() throws SQLException {
    finish();
    Sql.run(connection, "DELETE FROM lockstep.staged WHERE name = ?", stream);
  }
}
