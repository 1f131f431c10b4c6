package io.lockstep.cli;

import static java.util.stream.Collectors.joining;

import io.lockstep.cli.stream.Scope;
import io.lockstep.protocol.Name;
import io.lockstep.protocol.Unit;
import io.lockstep.protocol.stock.StockRegrouper;
import io.lockstep.sink.database.Sql;
import io.lockstep.source.postgres.Publication;
import java.io.IOException;
import java.sql.Connection;
import java.sql.SQLException;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.concurrent.Callable;
import picocli.CommandLine;

@CommandLine.Command(
    name = "reload",
    description =
        "Replace tables' rows with the source's while the stream runs. With --target, wait until that is done.")
final class ReloadCommand implements Callable<Integer> {
  private static final String RELOADED =
      "SELECT loaded_lsn > ?::pg_lsn FROM lockstep.tables WHERE name = ? AND ARRAY[source_schema, source_table] IN (?::text[], ?::text[])";

  @CommandLine.Mixin Endpoints endpoints = new Endpoints();
  @CommandLine.Mixin StreamOptions options = new StreamOptions();
  @CommandLine.Mixin Output output = new Output();

  @CommandLine.Parameters(
      paramLabel = "TABLE",
      arity = "1..*",
      description = "The source's tables, as SQL would name them.")
  List<String> given = new ArrayList<>();

  @Override
  public Integer call() throws SQLException, IOException, InterruptedException {
    try (Connection source = Scope.open(endpoints.source())) {
      List<Name> tables = new ArrayList<>();
      for (String table : given) {
        tables.add(TableNames.resolve(source, table));
      }
      if (endpoints.target == null) {
        ask(source, tables);
      } else {
        askAndWait(source, tables);
      }
      output.result(
          Map.of(
              "tables",
              tables.stream().map(Name::toString).toList(),
              "done",
              endpoints.target != null),
          List.of(
              (endpoints.target == null ? "Asked for a reload of " : "Reloaded ")
                  + tables.stream().map(Name::toString).collect(joining(", "))
                  + "."));
      return Lockstep.YES;
    }
  }

  /** One transaction asks for them all, so they arrive together. */
  private static String ask(Connection source, List<Name> tables) throws SQLException {
    return Sql.texts(
            source,
            "SELECT pg_logical_emit_message(true, 'lockstep.reload', unnest(?::text[]))",
            (Object) tables.stream().map(Name::sql).toArray(String[]::new))
        .get(0);
  }

  private void askAndWait(Connection source, List<Name> tables)
      throws SQLException, InterruptedException {
    try (Connection target = Scope.open(endpoints.target())) {
      String name = options.requiredNameIn(target);
      if (Sql.holds(
          target,
          "SELECT stream = ? AND run < ? FROM lockstep.progress WHERE name = ?",
          Unit.STOCK,
          StockRegrouper.HANDED_OVER,
          name)) {
        throw new IllegalStateException(
            "Stock Debezium writes stream '"
                + name
                + "', and takes no reloads. Have it take an incremental snapshot.");
      }
      List<Publication.Candidate> members = new ArrayList<>();
      List<Publication.Candidate> replicated = options.scope(name, endpoints).tables(source);
      for (Name table : tables) {
        if (!members.addAll(
            replicated.stream()
                .filter(each -> each.name().equals(table) || each.ancestors().contains(table))
                .toList())) {
          throw new IllegalStateException(
              "The stream's filters leave out table "
                  + table
                  + ". Change them, and it is loaded by itself.");
        }
      }
      String lsn = ask(source, tables);
      for (Publication.Candidate table : members) {
        Follower.await(
            target,
            name,
            "reloading " + table.name(),
            output.terminal(),
            () -> Sql.holds(target, RELOADED, lsn, name, parts(table.name()), parts(table.root())));
      }
    }
  }

  private static String[] parts(Name name) {
    return new String[] {name.schema(), name.name()};
  }
}
