package io.lockstep.cli.cutover;

import static java.util.stream.Collectors.joining;

import io.lockstep.cli.terminal.CommandException;
import io.lockstep.postgres.catalog.CatalogReader;
import io.lockstep.postgres.catalog.ColumnDefinition;
import io.lockstep.postgres.catalog.PublishableTable;
import io.lockstep.postgres.jdbc.Sql;
import io.lockstep.protocol.QualifiedName;
import io.lockstep.sink.config.SinkConfig;
import java.sql.SQLException;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import org.postgresql.PGConnection;
import org.postgresql.copy.CopyIn;
import org.postgresql.copy.CopyOut;

/** The rows of the unlogged tables that pass the filters. They are in no WAL. */
record UnloggedTables(Move move) implements Remainder {
  private List<PublishableTable> tables() throws SQLException {
    return PublishableTable.all(move.source()).stream()
        .filter(table -> !table.logged() && move.replicated().passesFilters(table))
        .toList();
  }

  private QualifiedName destination(PublishableTable table) {
    return move.replicated().sinkConfig.router().target(table.name());
  }

  @Override
  public Optional<String> forecast() throws SQLException {
    List<QualifiedName> names = tables().stream().map(PublishableTable::name).toList();
    return names.isEmpty()
        ? Optional.empty()
        : Optional.of(
            "copies the rows of the unlogged tables "
                + names
                + ", which are not replicated until then, while writes stand still");
  }

  @Override
  public List<String> obstacles() throws SQLException {
    List<String> obstacles = new ArrayList<>();
    for (PublishableTable table : tables()) {
      if (!table.readable()) {
        obstacles.add(
            "The source's role cannot read all rows of the unlogged table %s. Run there: GRANT SELECT ON %s TO %s;"
                .formatted(table.name(), table.name().sql(), Sql.role(move.source())));
      } else if (move.sharesTarget()
          && move.replicated().sinkConfig.existingRows() != SinkConfig.ExistingRows.REPLACE
          && CatalogReader.exists(move.target(), destination(table))
          && new CatalogReader(move.target()).hasRows(destination(table).sql())) {
        obstacles.add(
            "The unlogged table %s has rows on a target that others share. Empty it, or leave it out with table.exclude.list."
                .formatted(destination(table)));
      } else if (!move.replicated().masks(move.source(), table).isEmpty()) {
        obstacles.add(
            "The unlogged table %s has masked columns. Make it logged, or leave it out with table.exclude.list."
                .formatted(table.name()));
      } else if (Sql.anyTrue(
          move.target(),
          "SELECT NOT (has_table_privilege(t, 'INSERT') AND has_table_privilege(t, 'DELETE')) FROM to_regclass(?) t",
          destination(table).sql())) {
        obstacles.add(
            "The target's role cannot replace the rows of %s. Run there: GRANT INSERT, DELETE ON %s TO %s;"
                .formatted(destination(table), destination(table).sql(), Sql.role(move.target())));
      }
    }
    return obstacles;
  }

  @Override
  public List<String> finish() throws SQLException {
    List<PublishableTable> tables = tables();
    if (!tables.isEmpty()) {
      boolean replica =
          Sql.majorVersion(move.target()) >= 15
              ? Sql.anyTrue(
                  move.target(),
                  "SELECT has_parameter_privilege('session_replication_role', 'SET')")
              : Sql.anyTrue(move.target(), "SELECT current_setting('is_superuser')::bool");
      move.onTarget(() -> copy(tables, replica));
    }
    return tables.stream().map(table -> table.name().toString()).toList();
  }

  private void copy(List<PublishableTable> tables, boolean replica) throws SQLException {
    // The tables' own functions, as in checks, find names by the database's search path.
    Sql.execute(move.target(), "SET LOCAL search_path TO DEFAULT");
    if (replica) {
      Sql.execute(move.target(), "SET LOCAL session_replication_role = replica");
    }
    for (PublishableTable table : tables) {
      if (!CatalogReader.exists(move.target(), destination(table))) {
        throw new CommandException(
            "The target lacks the unlogged table "
                + destination(table)
                + ". Create it, or leave it out with table.exclude.list.");
      }
      String columns =
          move.replicated().columns(move.source(), table).stream()
              .filter(column -> !column.generated())
              .map(ColumnDefinition::sql)
              .collect(joining(", "));
      Sql.execute(move.target(), "DELETE FROM ONLY " + destination(table).sql());
      CopyOut out =
          move.source()
              .unwrap(PGConnection.class)
              .getCopyAPI()
              .copyOut(
                  "COPY (SELECT %s FROM ONLY %s) TO STDOUT".formatted(columns, table.name().sql()));
      CopyIn in =
          move.target()
              .unwrap(PGConnection.class)
              .getCopyAPI()
              .copyIn(
                  "COPY %s %s FROM STDIN"
                      .formatted(
                          destination(table).sql(), columns.isEmpty() ? "" : "(" + columns + ")"));
      try {
        for (byte[] line = out.readFromCopy(); line != null; line = out.readFromCopy()) {
          in.writeToCopy(line, 0, line.length);
        }
        in.endCopy();
      } finally {
        // A connection takes no other statement during a COPY.
        if (in.isActive()) {
          in.cancelCopy();
        }
      }
      Sql.execute(move.target(), "ANALYZE " + destination(table).sql());
    }
  }
}
