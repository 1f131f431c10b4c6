package io.lockstep.postgres.state;

import io.lockstep.postgres.jdbc.Sql;
import io.lockstep.protocol.CommitUnit;
import io.lockstep.protocol.ControlMessageCodec;
import io.lockstep.protocol.Lsn;
import io.lockstep.protocol.QualifiedName;
import io.lockstep.protocol.TableSchema;
import java.sql.Connection;
import java.sql.SQLException;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;

/**
 * Stores a stream's destinations and last applied table schemas, in {@code lockstep.tables} and
 * {@code lockstep.layouts}.
 */
public final class TableMappingStore {
  /** Where a source table's rows are. A merged table has other rows too. */
  public record Destination(QualifiedName target, boolean partition, boolean merged) {}

  /** The table schema last applied to a target table, and the columns that the source dropped. */
  public record Layout(TableSchema schema, List<String> dropped) {}

  /**
   * FROM clause for the mappings into a target table or its partitions. OFFSET 0 keeps each join a
   * lookup, whatever the statistics of tables that this transaction is filling.
   */
  private static final String WITHIN =
      """
       FROM to_regclass(?) top, LATERAL (SELECT top AS relid UNION SELECT relid FROM pg_partition_tree(top)) tree,
      LATERAL (SELECT relname, (SELECT nspname FROM pg_namespace WHERE oid = relnamespace) FROM pg_class WHERE oid = relid OFFSET 0) c,
      LATERAL (SELECT * FROM lockstep.tables
        WHERE target_schema = nspname::text COLLATE "default" AND target_table = relname::text COLLATE "default" OFFSET 0) t
      WHERE\s""";

  private final Connection connection;
  private final String stream;

  private final Map<QualifiedName, Optional<Destination>> destinations = new HashMap<>();

  public TableMappingStore(Connection connection, String stream) {
    this.connection = connection;
    this.stream = stream;
  }

  public Optional<Destination> destination(QualifiedName source) throws SQLException {
    Optional<Destination> destination = destinations.get(source);
    if (destination == null) {
      destination = readDestination(source);
      destinations.put(source, destination);
    }
    return destination;
  }

  private Optional<Destination> readDestination(QualifiedName source) throws SQLException {
    return Sql.first(
        connection,
        "SELECT target_schema, target_table, is_partition, merged FROM lockstep.tables WHERE (name, source_schema, source_table) = (?, ?, ?)",
        row -> new Destination(Sql.name(row), row.getBoolean(3), row.getBoolean(4)),
        stream,
        source.schema(),
        source.name());
  }

  public void setDestination(QualifiedName source, Destination destination) throws SQLException {
    destinations.put(source, Optional.of(destination));
    Sql.run(
        connection,
        """
        INSERT INTO lockstep.tables VALUES (?, ?, ?, ?, ?, ?, ?) ON CONFLICT (name, source_schema, source_table) DO UPDATE
        SET target_schema = excluded.target_schema, target_table = excluded.target_table, is_partition = excluded.is_partition, merged = excluded.merged
        """,
        stream,
        source.schema(),
        source.name(),
        destination.target().schema(),
        destination.target().name(),
        destination.partition(),
        destination.merged());
  }

  public void loaded(QualifiedName source, CommitUnit unit) throws SQLException {
    Sql.run(
        connection,
        "UPDATE lockstep.tables SET loaded_lsn = ? WHERE (name, source_schema, source_table) = (?, ?, ?)",
        Lsn.format(unit.to().lsn()),
        stream,
        source.schema(),
        source.name());
  }

  /**
   * Whether a load that ended after an LSN has replaced the rows of a source table, under its own
   * name or its root's.
   */
  public boolean isLoadedAfter(String lsn, QualifiedName table, QualifiedName root)
      throws SQLException {
    return Sql.anyTrue(
        connection,
        "SELECT loaded_lsn > ?::pg_lsn FROM lockstep.tables WHERE name = ? AND (source_schema, source_table) IN ((?, ?), (?, ?))",
        lsn,
        stream,
        table.schema(),
        table.name(),
        root.schema(),
        root.name());
  }

  public void forget(QualifiedName source) throws SQLException {
    destinations.put(source, Optional.empty());
    Sql.run(
        connection,
        "DELETE FROM lockstep.tables WHERE (name, source_schema, source_table) = (?, ?, ?)",
        stream,
        source.schema(),
        source.name());
  }

  /** Records that a source table was renamed. */
  public void rename(QualifiedName from, QualifiedName to) throws SQLException {
    forget(to);
    destinations.clear();
    Sql.run(
        connection,
        "UPDATE lockstep.tables SET source_schema = ?, source_table = ? WHERE (name, source_schema, source_table) = (?, ?, ?)",
        to.schema(),
        to.name(),
        stream,
        from.schema(),
        from.name());
  }

  /** Records that a target table was renamed. */
  public void retarget(QualifiedName from, QualifiedName to) throws SQLException {
    destinations.clear();
    Sql.run(
        connection,
        "DELETE FROM lockstep.layouts WHERE (name, target_schema, target_table) = (?, ?, ?)",
        stream,
        to.schema(),
        to.name());
    for (String table : List.of("lockstep.tables", "lockstep.layouts")) {
      Sql.run(
          connection,
          "UPDATE %s SET target_schema = ?, target_table = ? WHERE (name, target_schema, target_table) = (?, ?, ?)"
              .formatted(table),
          to.schema(),
          to.name(),
          stream,
          from.schema(),
          from.name());
    }
  }

  /**
   * The partitions whose rows go to an ancestor of a table, and may have fallen into that table as
   * a default partition.
   */
  public List<QualifiedName> partitionsCaughtBy(QualifiedName target) throws SQLException {
    return Sql.query(
        connection,
        """
        SELECT source_schema, source_table FROM pg_partition_ancestors(to_regclass(?)) up
        JOIN pg_partitioned_table ON partdefid = up.relid JOIN pg_class c ON c.oid = partrelid JOIN pg_namespace n ON n.oid = relnamespace
        JOIN lockstep.tables ON target_schema = nspname::text COLLATE "default" AND target_table = relname::text COLLATE "default"
        WHERE name = ? AND is_partition""",
        Sql::name,
        target.sql(),
        stream);
  }

  /** This stream's tables whose rows are in a table of the target, or in its partitions. */
  public List<QualifiedName> sourceTables(QualifiedName target) throws SQLException {
    return Sql.query(
        connection,
        "SELECT source_schema, source_table" + WITHIN + "name = ?",
        Sql::name,
        target.sql(),
        stream);
  }

  /** Whether any of {@link #sourceTables} shares its destination with other rows. */
  public boolean anyMerged(QualifiedName target) throws SQLException {
    return Sql.anyTrue(connection, "SELECT merged" + WITHIN + "name = ?", target.sql(), stream);
  }

  public List<String> otherStreams(QualifiedName target) throws SQLException {
    return Sql.texts(
        connection, "SELECT DISTINCT name" + WITHIN + "name <> ?", target.sql(), stream);
  }

  public Optional<Layout> layout(QualifiedName target) throws SQLException {
    return Sql.first(
        connection,
        "SELECT shape, dropped FROM lockstep.layouts WHERE (name, target_schema, target_table) = (?, ?, ?)",
        row ->
            new Layout(
                (TableSchema) ControlMessageCodec.read(row.getString("shape")).orElseThrow(),
                Sql.list(row, "dropped")),
        stream,
        target.schema(),
        target.name());
  }

  public void record(QualifiedName target, Layout layout) throws SQLException {
    Sql.run(
        connection,
        "INSERT INTO lockstep.layouts VALUES (?, ?, ?, ?, ?) ON CONFLICT (name, target_schema, target_table) DO UPDATE SET shape = excluded.shape, dropped = excluded.dropped",
        stream,
        target.schema(),
        target.name(),
        ControlMessageCodec.write(layout.schema()),
        layout.dropped().toArray(String[]::new));
  }
}
