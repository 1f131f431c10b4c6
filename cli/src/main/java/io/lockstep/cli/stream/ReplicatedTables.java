package io.lockstep.cli.stream;

import io.lockstep.embedded.ConnectionInfo;
import io.lockstep.embedded.ConnectorSpec;
import io.lockstep.protocol.QualifiedName;
import io.lockstep.protocol.TableSchema;
import io.lockstep.sink.config.SinkConfig;
import io.lockstep.sink.database.Sql;
import io.lockstep.sink.schema.ColumnDefinition;
import io.lockstep.sink.schema.TableMappings;
import io.lockstep.source.config.SourceConfig;
import io.lockstep.source.postgres.Publication;
import io.lockstep.source.postgres.PublishableTable;
import io.lockstep.source.postgres.PublishedTableReader;
import java.sql.Connection;
import java.sql.SQLException;
import java.util.List;
import java.util.Optional;
import java.util.stream.Stream;

/**
 * Which of the source's tables and columns a stream replicates, and where to, by its connectors'
 * own filters.
 */
public final class ReplicatedTables {
  /** Makes a value, and a name, print the same on both sides. */
  private static final String PINNED =
      """
      SET search_path = pg_catalog; SET TimeZone = 'UTC'; SET DateStyle = 'ISO, MDY'; SET IntervalStyle = postgres;
      SET extra_float_digits = 3; SET bytea_output = hex; SET lc_monetary = 'C'; SET row_security = off; SET jit = off;
      SELECT set_config(name, '0', false) FROM pg_settings
      WHERE name IN ('statement_timeout', 'transaction_timeout', 'idle_in_transaction_session_timeout', 'idle_session_timeout')""";

  public final SourceConfig capture;
  public final SinkConfig apply;

  public ReplicatedTables(ConnectorSpec source, ConnectorSpec sink) {
    this.capture = new SourceConfig(source.config());
    this.apply = SinkConfig.of(sink.config());
  }

  public static Connection open(ConnectionInfo database) throws SQLException {
    Connection connection = database.connect();
    try {
      Sql.execute(connection, PINNED);
      return connection;
    } catch (SQLException e) {
      connection.close();
      throw e;
    }
  }

  /** The tables that hold replicated rows. */
  public List<PublishableTable> tables(Connection source) throws SQLException {
    return new Publication(capture, source)
        .captured().stream().filter(table -> apply.router().applies(shape(table))).toList();
  }

  /** A table's replicated columns, as the source has them. */
  public List<ColumnDefinition> columns(Connection source, PublishableTable table)
      throws SQLException {
    List<QualifiedName> names =
        capture.columns().isEmpty()
            ? table.line()
            : new PublishedTableReader(capture, source).relatives(table.oid(), false);
    return TableMappings.columns(source, table.name()).values().stream()
        .filter(
            column ->
                capture.columns().captures(names, column.name())
                    && apply.router().applies(shape(table), column.name()))
        .toList();
  }

  /** The columns of a table's replica identity, or else of its primary key. */
  public static List<String> key(Connection source, QualifiedName table) throws SQLException {
    return Sql.texts(
        source,
        """
        SELECT attname FROM (SELECT * FROM pg_index WHERE indrelid = to_regclass(?) AND (indisreplident OR indisprimary) ORDER BY indisreplident DESC LIMIT 1) i,
        unnest((indkey::int2[])[0 : indnkeyatts - 1]) WITH ORDINALITY k(attnum, place) JOIN pg_attribute a USING (attnum)
        WHERE attrelid = indrelid ORDER BY place""",
        table.sql());
  }

  /**
   * The table of the target that takes a table's rows: its namesake, or else its nearest
   * ancestor's.
   */
  public Optional<QualifiedName> home(Connection target, PublishableTable table)
      throws SQLException {
    for (QualifiedName name :
        Stream.concat(Stream.of(table.name()), table.ancestors().stream())
            .map(apply.router()::target)
            .toList()) {
      if (exists(target, name)) {
        return Optional.of(name);
      }
    }
    return Optional.empty();
  }

  /** Unlike to_regclass, this needs no right on the schema. */
  public static boolean exists(Connection connection, QualifiedName relation) throws SQLException {
    return Sql.holds(
        connection,
        "SELECT true FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace WHERE (nspname, relname) = (?, ?)",
        relation.schema(),
        relation.name());
  }

  private static TableSchema shape(PublishableTable table) {
    return new TableSchema(
        table.name(),
        List.of(),
        TableSchema.Identity.NONE,
        List.of(),
        false,
        List.of(),
        table.ancestors());
  }
}
