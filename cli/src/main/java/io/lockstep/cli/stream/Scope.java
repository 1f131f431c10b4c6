package io.lockstep.cli.stream;

import io.lockstep.embedded.Connector;
import io.lockstep.embedded.Database;
import io.lockstep.protocol.Name;
import io.lockstep.protocol.Shape;
import io.lockstep.sink.config.SinkConfig;
import io.lockstep.sink.database.Sql;
import io.lockstep.sink.table.Bindings;
import io.lockstep.sink.table.TargetColumn;
import io.lockstep.source.config.SourceConfig;
import io.lockstep.source.postgres.Candidate;
import io.lockstep.source.postgres.Catalog;
import io.lockstep.source.postgres.Publication;
import java.sql.Connection;
import java.sql.SQLException;
import java.util.List;
import java.util.Optional;
import java.util.stream.Stream;

/**
 * Which of the source's tables and columns a stream replicates, and where to, by its connectors'
 * own filters.
 */
public final class Scope {
  /** Makes a value, and a name, print the same on both sides. */
  private static final String PINNED =
      """
      SET search_path = pg_catalog; SET TimeZone = 'UTC'; SET DateStyle = 'ISO, MDY'; SET IntervalStyle = postgres;
      SET extra_float_digits = 3; SET bytea_output = hex; SET lc_monetary = 'C'; SET row_security = off; SET jit = off;
      SELECT set_config(name, '0', false) FROM pg_settings
      WHERE name IN ('statement_timeout', 'transaction_timeout', 'idle_in_transaction_session_timeout', 'idle_session_timeout')""";

  public final SourceConfig capture;
  public final SinkConfig apply;

  public Scope(Connector source, Connector sink) {
    this.capture = new SourceConfig(source.config());
    this.apply = SinkConfig.of(sink.config());
  }

  public static Connection open(Database database) throws SQLException {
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
  public List<Candidate> tables(Connection source) throws SQLException {
    return new Publication(capture, source)
        .captured().stream().filter(table -> apply.routes().applies(shape(table))).toList();
  }

  /** A table's replicated columns, as the source has them. */
  public List<TargetColumn> columns(Connection source, Candidate table) throws SQLException {
    List<Name> names =
        capture.columns().isEmpty()
            ? table.line()
            : new Catalog(capture, source).relatives(table.oid(), false);
    return Bindings.columns(source, table.name()).values().stream()
        .filter(
            column ->
                capture.columns().captures(names, column.name())
                    && apply.routes().applies(shape(table), column.name()))
        .toList();
  }

  /** The columns of a table's replica identity, or else of its primary key. */
  public static List<String> key(Connection source, Name table) throws SQLException {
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
  public Optional<Name> home(Connection target, Candidate table) throws SQLException {
    for (Name name :
        Stream.concat(Stream.of(table.name()), table.ancestors().stream())
            .map(apply.routes()::target)
            .toList()) {
      if (exists(target, name)) {
        return Optional.of(name);
      }
    }
    return Optional.empty();
  }

  /** Unlike to_regclass, this needs no right on the schema. */
  public static boolean exists(Connection connection, Name relation) throws SQLException {
    return Sql.holds(
        connection,
        "SELECT true FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace WHERE (nspname, relname) = (?, ?)",
        relation.schema(),
        relation.name());
  }

  private static Shape shape(Candidate table) {
    return new Shape(
        table.name(),
        List.of(),
        Shape.Identity.NONE,
        List.of(),
        false,
        List.of(),
        table.ancestors());
  }
}
