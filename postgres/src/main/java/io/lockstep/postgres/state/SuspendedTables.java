package io.lockstep.postgres.state;

import io.lockstep.postgres.jdbc.Sql;
import io.lockstep.protocol.QualifiedName;
import io.lockstep.protocol.TableSchema;
import java.sql.Connection;
import java.sql.SQLException;
import java.util.List;

/** The source's tables whose changes a sink leaves out until it next loads them. */
public record SuspendedTables(Connection connection, String stream) {
  /** A table of the source. */
  public record Table(long oid, QualifiedName name) {
    public static Table of(TableSchema schema) {
      return new Table(schema.definition().oid(), schema.table());
    }

    /** Whether that is this table, or one that has taken its name. */
    public boolean matches(TableSchema schema) {
      return name.equals(schema.table()) || (oid != 0 && oid == schema.definition().oid());
    }
  }

  public List<Table> all() throws SQLException {
    return Sql.query(
        connection,
        "SELECT source_schema, source_table, source_oid FROM lockstep.suspended WHERE name = ?",
        row -> new Table(row.getLong(3), Sql.name(row)),
        stream);
  }

  /** A running sink takes no notice of this. */
  public void add(Table table) throws SQLException {
    Sql.run(
        connection,
        "INSERT INTO lockstep.suspended VALUES (?, ?, ?, ?) ON CONFLICT DO NOTHING",
        stream,
        table.oid(),
        table.name().schema(),
        table.name().name());
  }

  public void remove(Table table) throws SQLException {
    Sql.run(
        connection,
        "DELETE FROM lockstep.suspended WHERE name = ? AND source_oid = ?",
        stream,
        table.oid());
  }
}
