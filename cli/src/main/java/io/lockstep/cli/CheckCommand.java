package io.lockstep.cli;

import io.lockstep.cli.check.DebeziumFindings;
import io.lockstep.cli.check.Finding;
import io.lockstep.cli.check.KafkaClient;
import io.lockstep.cli.check.KafkaFindings;
import io.lockstep.cli.check.MoveFindings;
import io.lockstep.cli.check.NodeFindings;
import io.lockstep.cli.check.PlatformFindings;
import io.lockstep.cli.check.ServerFindings;
import io.lockstep.cli.check.SynchronousFindings;
import io.lockstep.cli.check.TableFindings;
import io.lockstep.cli.cutover.Move;
import io.lockstep.cli.deploy.DeployedStreams;
import io.lockstep.cli.deploy.NodeConnectors;
import io.lockstep.cli.deploy.ReplicatedTables;
import io.lockstep.cli.deploy.SchemaChoice;
import io.lockstep.embedded.ConnectorSpec;
import io.lockstep.postgres.jdbc.Sql;
import io.lockstep.postgres.state.Progress;
import io.lockstep.sink.config.SinkConfig;
import io.lockstep.sink.config.SinkConfigValidator;
import java.io.IOException;
import java.nio.file.Path;
import java.sql.Connection;
import java.sql.SQLException;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.TreeMap;
import java.util.concurrent.Callable;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine;

@CommandLine.Command(
    name = "check",
    description =
        "List everything that would go wrong, with the SQL that mends it. It changes nothing.")
final class CheckCommand implements Callable<Integer> {
  @CommandLine.Mixin DatabaseOptions databases = new DatabaseOptions();
  @CommandLine.Mixin StreamOptions options = new StreamOptions();
  @CommandLine.Mixin Output output = new Output();

  @CommandLine.Option(
      names = "--kafka",
      paramLabel = "HOST:PORT",
      description =
          "A broker, to check the topics as they are. Connect shows only how it would create them.")
  @Nullable String kafka;

  @CommandLine.Option(
      names = "--kafka-config",
      paramLabel = "FILE",
      description = "A Kafka client's properties, as for TLS or SASL.")
  @Nullable Path kafkaConfig;

  @Override
  public Integer call() throws SQLException, IOException, InterruptedException {
    NodeOptions node = new NodeOptions(databases, options);
    if (node.isAskedFor()) {
      return checkNode(node);
    }
    options.followCutovers(databases);
    databases.requireDistinct();
    String name = options.newName(databases.source());
    Optional<ConnectorSpec> deployed = options.deployedSource(name);
    SchemaChoice choice =
        SchemaChoice.of(
            name,
            options.overrides.source(name, databases.source()),
            options.overrides.sink(name, databases.target()),
            databases.source(),
            databases.target(),
            SchemaChoice.newKey(),
            deployed.filter(each -> !SchemaChoice.captures(each)).isPresent());
    ConnectorSpec source = choice.source();
    ConnectorSpec sink = choice.sink();
    choice.notes().forEach(output::say);
    boolean stock = deployed.filter(DeployedStreams::isDebezium).isPresent();
    List<Finding> findings = new ArrayList<>(ServerFindings.ofConnectors(source, sink));
    findings.removeIf(finding -> stock && finding.where().equals("source"));
    if (SinkConfigValidator.problems(SinkConfigValidator.of(sink.config()).values()).isEmpty()) {
      ReplicatedTables replicated = options.replicatedTables(name, databases);
      try (Connection from = databases.source().open();
          Connection to = databases.target().open()) {
        boolean started =
            Sql.anyTrue(
                    to,
                    "SELECT true FROM pg_namespace WHERE nspname = 'lockstep' AND has_schema_privilege(oid, 'USAGE')")
                && Progress.read(to, name).isPresent();
        findings.addAll(ServerFindings.ofServers(from, to, replicated, started));
        boolean full = SinkConfig.of(sink.config()).followsSchemaEvents();
        findings.addAll(new TableFindings(from, to, replicated, started, full).find());
        findings.addAll(full ? ServerFindings.ofSinkRole(to) : List.of());
        findings.addAll(NodeFindings.of(from, to, replicated));
        findings.addAll(MoveFindings.ofFailover(from, replicated));
        findings.addAll(
            replicated.sourceConfig.node().isEmpty()
                ? MoveFindings.ofCutover(
                    new Move(name, replicated, from, to, databases.target()), full)
                : List.of());
        if (stock) {
          findings.addAll(DebeziumFindings.of(from, replicated));
        } else if (!started && deployed.isEmpty()) {
          findings.addAll(ServerFindings.ofSlot(from, replicated));
        }
      }
    }
    return reportWithPlatform(findings, deployed.orElse(source), sink);
  }

  /** With a second database, it also compares the two as nodes. */
  private int checkNode(NodeOptions node) throws SQLException, IOException, InterruptedException {
    NodeConnectors connectors = node.connectors();
    List<Finding> findings =
        new ArrayList<>(ServerFindings.ofConnectors(connectors.source(), connectors.sink()));
    if (findings.isEmpty()) {
      ReplicatedTables replicated = new ReplicatedTables(connectors.source(), connectors.sink());
      try (Connection own = node.database().open();
          Connection peer = node.peer().isPresent() ? databases.target().open() : null) {
        findings.addAll(ServerFindings.ofServers(own, own, replicated, true));
        findings.addAll(SynchronousFindings.of(own, peer, replicated));
      }
    }
    return reportWithPlatform(findings, connectors.source(), connectors.sink());
  }

  private int reportWithPlatform(List<Finding> findings, ConnectorSpec source, ConnectorSpec sink)
      throws IOException, InterruptedException {
    options
        .client()
        .ifPresent(
            client ->
                PlatformFindings.ofConnect(client, source, sink).stream()
                    .filter(
                        finding ->
                            findings.stream()
                                .noneMatch(known -> known.message().equals(finding.message())))
                    .toList()
                    .forEach(findings::add));
    if (kafka != null || kafkaConfig != null) {
      findings.addAll(KafkaFindings.of(KafkaClient.settings(kafka, kafkaConfig), source));
    }
    return report(findings);
  }

  private int report(List<Finding> findings) throws IOException {
    findings.sort(Comparator.comparing(Finding::stops));
    long problems = findings.stream().filter(Finding::stops).count();
    List<String> lines = new ArrayList<>();
    findings.forEach(
        finding ->
            lines.add(
                (finding.stops() ? "PROBLEM" : "warning")
                    + " ("
                    + finding.where()
                    + ") "
                    + finding.message()
                    + (finding.sql().isEmpty() ? "" : "\n    " + finding.sql() + ";")));
    lines.add(
        (problems == 0 ? "Ready to replicate" : "Not ready")
            + ". Problems: "
            + problems
            + ". Warnings: "
            + (findings.size() - problems)
            + ".");
    output.result(
        Map.of(
            "ready",
            problems == 0,
            "findings",
            findings.stream()
                .map(
                    finding ->
                        new TreeMap<>(
                            Map.of(
                                "severity",
                                finding.stops() ? "problem" : "warning",
                                "where",
                                finding.where(),
                                "message",
                                finding.message(),
                                "sql",
                                finding.sql())))
                .toList()),
        lines);
    return problems == 0 ? Lockstep.YES : Lockstep.NO;
  }
}
