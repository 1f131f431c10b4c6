package io.lockstep.cli;

import static java.util.stream.Collectors.joining;

import io.lockstep.cli.deploy.ConnectorDeployer;
import io.lockstep.cli.deploy.ReplicatedTables;
import io.lockstep.cli.status.ProgressWaiter;
import io.lockstep.cli.terminal.CommandException;
import io.lockstep.postgres.catalog.MessageSenders;
import io.lockstep.postgres.catalog.PublishableTable;
import io.lockstep.postgres.jdbc.Sql;
import io.lockstep.postgres.state.Progress;
import io.lockstep.postgres.state.StagedReloadStore;
import io.lockstep.postgres.state.Status;
import io.lockstep.postgres.state.SuspendedTables;
import io.lockstep.postgres.state.TableMappingStore;
import io.lockstep.protocol.QualifiedName;
import io.lockstep.protocol.debezium.DebeziumStream;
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
        "Replace tables' rows with the source's while the stream runs. With --target, wait until that is done, and mend a sink that has stopped at those tables.")
final class ReloadCommand implements Callable<Integer> {

  /** The active slots read by "lockstep source", or all active slots if no reader has that name. */
  private static final String READERS =
      """
      SELECT slot_name FROM (SELECT slot_name, rank() OVER (ORDER BY application_name <> 'lockstep source') FROM pg_replication_slots
        JOIN pg_stat_activity ON pid = active_pid WHERE database = current_database() AND plugin = 'pgoutput' AND NOT temporary) slots WHERE rank = 1""";

  @CommandLine.Mixin DatabaseOptions databases = new DatabaseOptions();
  @CommandLine.Mixin StreamOptions options = new StreamOptions();
  @CommandLine.Mixin Output output = new Output();

  @CommandLine.Parameters(
      paramLabel = "TABLE",
      arity = "1..*",
      description = "The source's tables, as SQL would name them.")
  List<String> given = new ArrayList<>();

  @Override
  public Integer call() throws SQLException, IOException, InterruptedException {
    new NodeOptions(databases, options).refuse("reload");
    options.followCutovers(databases);
    try (Connection source = databases.source().open()) {
      MessageSenders senders = new MessageSenders(source);
      if (!senders.isTrusted()) {
        throw new CommandException(
            "The source connector takes a request for a reload only from a superuser or a role with REPLICATION. Give --source the connector's role.");
      }
      List<QualifiedName> tables = new ArrayList<>();
      for (String table : given) {
        tables.add(ReplicatedTables.resolve(source, table));
      }
      if (databases.target == null) {
        askAndStay(source, tables);
      } else {
        askAndWait(source, tables);
      }
      output.result(
          Map.of(
              "tables",
              tables.stream().map(QualifiedName::toString).toList(),
              "done",
              databases.target != null),
          List.of(
              (databases.target == null ? "Asked for a reload of " : "Reloaded ")
                  + tables.stream().map(QualifiedName::toString).collect(joining(", "))
                  + "."));
      return Lockstep.YES;
    }
  }

  /**
   * Emits the reload requests in one transaction, so that they arrive together. Its advisory lock
   * proves the sender's role to the connector while this session stays connected.
   */
  private static String ask(Connection source, List<QualifiedName> tables) throws SQLException {
    return Sql.text(
        source,
        "SELECT pg_logical_emit_message(true, ?::text, unnest(?::text[])) FROM "
            + MessageSenders.VOUCH,
        MessageSenders.RELOAD,
        tables.stream().map(QualifiedName::sql).toArray(String[]::new));
  }

  /**
   * Requests the reload. If untrusted roles can emit messages too, stays connected until the
   * connectors' slots have passed the request.
   */
  private void askAndStay(Connection source, List<QualifiedName> tables)
      throws SQLException, InterruptedException {
    if (new MessageSenders(source).areAllTrusted()) {
      ask(source, tables);
      return;
    }
    String[] slots = Sql.texts(source, READERS).toArray(String[]::new);
    if (slots.length == 0) {
      throw new CommandException(
          "No source connector is reading this database, and a request counts only while its sender is connected. Start the connector, and try again.");
    }
    String lsn = ask(source, tables);
    while (Sql.anyTrue(
        source,
        "SELECT confirmed_flush_lsn < ?::pg_lsn FROM pg_replication_slots WHERE slot_name = ANY (?::name[])",
        lsn,
        slots)) {
      output.terminal().live("waiting for the source connector to store the request");
      Thread.sleep(200);
    }
  }

  private void askAndWait(Connection source, List<QualifiedName> tables)
      throws SQLException, InterruptedException {
    try (Connection target = databases.target().open()) {
      String name = options.requiredNameIn(target);
      if (DebeziumStream.isOpenAt(Progress.read(target, name).orElseThrow().applied())) {
        throw new CommandException(
            "Stock Debezium writes stream '"
                + name
                + "', and takes no reloads. Have it take an incremental snapshot.");
      }
      List<PublishableTable> members = new ArrayList<>();
      List<PublishableTable> replicated = options.replicatedTables(name, databases).tables(source);
      for (QualifiedName table : tables) {
        if (!members.addAll(
            replicated.stream()
                .filter(each -> each.name().equals(table) || each.ancestors().contains(table))
                .toList())) {
          throw new CommandException(
              "The stream's filters leave out table "
                  + table
                  + ". Change them, and it is loaded by itself.");
        }
      }
      boolean stopped = Status.read(target, name).filter(Status::hasFailed).isPresent();
      if (stopped) {
        suspend(target, name, members);
      }
      String lsn = ask(source, tables);
      if (stopped) {
        ConnectorDeployer.restart(
            options.requiredClient(), options.deployedSink(name, databases.target()).orElseThrow());
      }
      for (PublishableTable table : members) {
        ProgressWaiter.await(
            target,
            name,
            "reloading " + table.name(),
            output.terminal(),
            () ->
                new TableMappingStore(target, name).isLoadedAfter(lsn, table.name(), table.root())
                    && !new StagedReloadStore(target, name).isPending());
      }
    }
  }

  /**
   * Has a stopped sink leave the tables' changes out until their reload, which lies behind them.
   */
  private void suspend(Connection target, String name, List<PublishableTable> tables)
      throws SQLException {
    options.requiredClient();
    if (options.deployedSinks(name).isEmpty()) {
      throw new CommandException(
          "The sink has stopped, and Connect has none of stream '"
              + name
              + "' to restart. Check --connect.");
    }
    for (PublishableTable table : tables) {
      new SuspendedTables(target, name).add(new SuspendedTables.Table(table.oid(), table.name()));
    }
  }
}
