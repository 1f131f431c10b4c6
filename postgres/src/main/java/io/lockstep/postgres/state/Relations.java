package io.lockstep.postgres.state;

import io.lockstep.postgres.jdbc.Sql;
import io.lockstep.protocol.ControlMessageCodec;
import io.lockstep.protocol.QualifiedName;
import io.lockstep.protocol.TableSchema;
import java.sql.Connection;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.util.Optional;
import org.jspecify.annotations.Nullable;

/** The source's tables by OID, in {@code lockstep.relations}. */
public final class Relations {
  /**
   * A table or a partitioned table of the source.
   *
   * @param target its destination table's name when this was written
   * @param current the destination table's name now, or null if there is no such table
   * @param schema how it was last described, or null if it is partitioned
   */
  public record Relation(
      long oid,
      QualifiedName source,
      QualifiedName target,
      @Nullable QualifiedName current,
      @Nullable TableSchema schema) {}

  private static final String SELECT =
      """
      SELECT source_oid, source_schema, source_table, target_schema, target_table, nspname, relname, shape FROM lockstep.relations
      LEFT JOIN LATERAL (SELECT relname, (SELECT nspname FROM pg_namespace WHERE oid = relnamespace) FROM pg_class WHERE oid = target OFFSET 0) c ON true
      WHERE name = ? AND\s""";

  private final Connection connection;
  private final String stream;

  public Relations(Connection connection, String stream) {
    this.connection = connection;
    this.stream = stream;
  }

  public Optional<Relation> byOid(long oid) throws SQLException {
    return Sql.first(connection, SELECT + "source_oid = ?", Relations::read, stream, oid);
  }

  public Optional<Relation> bySource(QualifiedName source) throws SQLException {
    return Sql.first(
        connection,
        SELECT + "(source_schema, source_table) = (?, ?)",
        Relations::read,
        stream,
        source.schema(),
        source.name());
  }

  private static Relation read(ResultSet row) throws SQLException {
    String shape = row.getString("shape");
    return new Relation(
        row.getLong(1),
        new QualifiedName(row.getString(2), row.getString(3)),
        new QualifiedName(row.getString(4), row.getString(5)),
        row.getString(6) == null ? null : new QualifiedName(row.getString(6), row.getString(7)),
        shape == null ? null : (TableSchema) ControlMessageCodec.read(shape).orElseThrow());
  }

  /** Whether a table of the target stands for a partitioned table of the source. */
  public boolean isPartitionedOnSource(QualifiedName target) throws SQLException {
    return Sql.anyTrue(
        connection,
        "SELECT true FROM lockstep.relations WHERE name = ? AND target = to_regclass(?) AND shape IS NULL",
        stream,
        target.sql());
  }

  /** Writes a relation down, in place of any with its OID or its name. */
  public void put(Relation relation) throws SQLException {
    Sql.run(
        connection,
        "DELETE FROM lockstep.relations WHERE (name, source_oid) = (?, ?); DELETE FROM lockstep.relations WHERE (name, source_schema, source_table) = (?, ?, ?);"
            + " INSERT INTO lockstep.relations VALUES (?, ?, ?, ?, ?, ?, to_regclass(?), ?)",
        stream,
        relation.oid(),
        stream,
        relation.source().schema(),
        relation.source().name(),
        stream,
        relation.oid(),
        relation.source().schema(),
        relation.source().name(),
        relation.target().schema(),
        relation.target().name(),
        relation.current() == null ? null : relation.current().sql(),
        relation.schema() == null ? null : ControlMessageCodec.write(relation.schema()));
  }

  public void forget(long oid) throws SQLException {
    Sql.run(
        connection,
        "DELETE FROM lockstep.relations WHERE (name, source_oid) = (?, ?)",
        stream,
        oid);
  }

  /** Deletes the stream's relations, as a new load may be from a server with other OIDs. */
  public void forgetAll() throws SQLException {
    Sql.run(connection, "DELETE FROM lockstep.relations WHERE name = ?", stream);
  }
}
