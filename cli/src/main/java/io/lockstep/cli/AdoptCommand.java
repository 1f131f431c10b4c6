package io.lockstep.cli;

import io.lockstep.cli.deploy.ConnectorDeployer;
import io.lockstep.cli.deploy.SchemaChoice;
import io.lockstep.cli.terminal.CommandException;
import io.lockstep.cli.verify.DefinitionReport;
import io.lockstep.cli.verify.DefinitionScope;
import io.lockstep.embedded.ConnectorSpec;
import io.lockstep.postgres.definition.DefinitionReader;
import io.lockstep.postgres.definition.Definitions;
import io.lockstep.postgres.state.ObjectStore;
import io.lockstep.postgres.state.Status;
import io.lockstep.sink.config.SinkConfigDef;
import java.io.IOException;
import java.sql.Connection;
import java.sql.SQLException;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.concurrent.Callable;
import java.util.stream.Stream;
import picocli.CommandLine;

@CommandLine.Command(
    name = "adopt",
    description =
        "Hand a target whose schema equals the source's over to schema.evolution=full, which then alters and drops its objects as the source does.")
final class AdoptCommand implements Callable<Integer> {
  @CommandLine.Mixin DatabaseOptions databases = new DatabaseOptions();
  @CommandLine.Mixin StreamOptions options = new StreamOptions();
  @CommandLine.Mixin Output output = new Output();

  @CommandLine.Option(
      names = {"-y", "--yes"},
      description = "Do not ask.")
  boolean yes;

  @Override
  public Integer call() throws SQLException, IOException {
    new NodeOptions(databases, options).refuse("adopt");
    options.followCutovers(databases);
    databases.requireDistinct();
    try (Connection source = databases.source().open();
        Connection target = databases.target().open()) {
      List<Status> streams =
          Status.all(target).stream().filter(status -> !status.state().equals("fenced")).toList();
      if (streams.size() > 1) {
        throw new CommandException(
            "Several streams write to the target, and schema.evolution=full needs it for one alone.");
      }
      String name = streams.isEmpty() ? options.newName(databases.source()) : streams.get(0).name();
      DefinitionReport report =
          DefinitionScope.compare(
              source, target, options.replicatedTables(name, databases), table -> true, true);
      if (!report.isEqual()) {
        output.result(
            Map.of("adopted", 0, "definitions", report.data()),
            Stream.concat(
                    report.lines().stream(),
                    Stream.of(
                        "Nothing was adopted. Make the definitions equal, and run this again."))
                .toList());
        return Lockstep.NO;
      }
      Definitions existing = DefinitionReader.read(target);
      Definitions wanted = DefinitionReader.read(source);
      if (!yes
          && !output
              .terminal()
              .confirm(
                  "From then on, a table that is dropped on the source is dropped on the target. Adopt it?")) {
        output.result(Map.of("adopted", 0), List.of("Nothing was changed."));
        return Lockstep.NO;
      }
      int adopted =
          new ObjectStore(target, streams.isEmpty() ? ObjectStore.NEXT_STREAM : name)
              .adopt(wanted, existing);
      output.result(
          Map.of("adopted", adopted),
          List.of(
              String.format(Locale.ROOT, "Adopted %,d objects. ", adopted)
                  + switchConnectors(name)));
      return Lockstep.YES;
    }
  }

  /** Sets the stream's connectors to {@code full}, if Connect has them. Says what is left to do. */
  private String switchConnectors(String name) throws SQLException {
    ConnectorSpec source = options.deployedSource(name).orElse(null);
    List<ConnectorSpec> sinks = options.deployedSinks(name);
    if (source == null || sinks.size() != 1) {
      return "The next lockstep run or lockstep deploy uses schema.evolution=full.";
    }
    SchemaChoice full =
        SchemaChoice.of(
            name,
            source,
            sinks.get(0).with(SinkConfigDef.EVOLUTION, "full"),
            databases.source(),
            databases.target(),
            SchemaChoice.newKey(),
            false);
    full.notes().forEach(output::say);
    List<ConnectorSpec> connectors = List.of(full.sink(), full.source());
    ConnectorDeployer.deploy(options.requiredClient(), connectors);
    connectors.forEach(connector -> ConnectorDeployer.restart(options.requiredClient(), connector));
    return "Stream '" + name + "' now uses schema.evolution=full.";
  }
}
