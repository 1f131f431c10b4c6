package io.lockstep.cli;

import static java.util.Objects.requireNonNullElse;
import static java.util.stream.Collectors.joining;

import io.lockstep.cli.deploy.ConfigChanges;
import io.lockstep.cli.deploy.ConnectorDeployer;
import io.lockstep.cli.deploy.DeployedStreams;
import io.lockstep.cli.deploy.HandOver;
import io.lockstep.cli.deploy.JoiningSink;
import io.lockstep.cli.deploy.Manifests;
import io.lockstep.cli.deploy.NodeConnectors;
import io.lockstep.cli.deploy.SchemaChoice;
import io.lockstep.cli.deploy.SourceWarnings;
import io.lockstep.cli.terminal.CommandException;
import io.lockstep.embedded.ConnectClient;
import io.lockstep.embedded.ConnectorSpec;
import io.lockstep.postgres.state.Progress;
import io.lockstep.protocol.JoinTopics;
import io.lockstep.sink.config.SinkConfigDef;
import io.lockstep.source.config.DebeziumSettings;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.sql.Connection;
import java.sql.SQLException;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.concurrent.Callable;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine;

@CommandLine.Command(
    name = "deploy",
    description =
        "Validate and create a stream's two connectors from the recommended configs, or print them.")
final class DeployCommand implements Callable<Integer> {

  /** What can be printed. */
  enum Format {
    JSON,
    STRIMZI
  }

  @CommandLine.Mixin DatabaseOptions databases = new DatabaseOptions();
  @CommandLine.Mixin StreamOptions options = new StreamOptions();
  @CommandLine.Mixin Output output = new Output();

  @CommandLine.Option(
      names = "--print",
      paramLabel = "json|strimzi",
      description =
          "Print the connectors, and reach no server. The JSON has the passwords; Strimzi's YAML reads them from a Secret.")
  @Nullable Format print;

  @CommandLine.Option(
      names = "--sink",
      paramLabel = "NAME",
      description =
          "The sink connector's name, for a stream with several targets. A source that is deployed then keeps its settings, and a new target gets a load of its own. Default: the stream's, and -sink.")
  @Nullable String sinkName;

  @CommandLine.Option(
      names = "--load",
      description =
          "Load this sink's target again, replacing its rows. The stream's other targets go on.")
  boolean load;

  @CommandLine.Option(
      names = "--from",
      paramLabel = "CONNECTOR|FILE",
      description =
          "Take the place of this Debezium connector, or of the one in this JSON file, with its name, settings, slot and position. No sink is deployed.")
  @Nullable String from;

  @CommandLine.Option(
      names = "--to-debezium",
      description =
          "With --from, the way back: Debezium takes the place of that connector of Lockstep's.")
  boolean toDebezium;

  @CommandLine.Option(
      names = "--cluster",
      paramLabel = "NAME",
      description = "For Strimzi, the KafkaConnect resource. Default: ${DEFAULT-VALUE}.")
  String cluster = "lockstep";

  @CommandLine.Option(
      names = "--secret",
      paramLabel = "NAMESPACE/NAME",
      description =
          "For Strimzi, the Secret with source-password and target-password. Default: ${DEFAULT-VALUE}.")
  String secret = "kafka/lockstep";

  @CommandLine.Option(
      names = {"-y", "--yes"},
      description =
          "Do not ask before changing a deployed connector, or giving tables a replica identity.")
  boolean yes;

  @Override
  public Integer call() throws SQLException, IOException, InterruptedException {
    if (from != null) {
      return handOver(from);
    } else if (toDebezium) {
      throw new CommandException("--to-debezium needs --from, with the source connector's name.");
    }
    if (print != null && load) {
      throw new CommandException(
          "--load needs a running stream, so it cannot be printed. Remove --print.");
    }
    NodeOptions node = new NodeOptions(databases, options);
    if (node.isAskedFor()) {
      return deployNode(node);
    }
    String name = options.newName(databases.source());
    ConnectorSpec source = options.overrides.source(name, databases.source());
    String named = requireNonNullElse(sinkName, name + "-sink");
    ConnectorSpec sink = options.overrides.sink(name, databases.target()).named(named);
    if (print != null) {

      SchemaChoice given =
          SchemaChoice.asGiven(
              source,
              sink,
              print == Format.JSON
                  ? SchemaChoice.newKey()
                  : "${secrets:" + secret + ":signing-key}");
      return print(given.source(), given.sink());
    }
    return deploy(name, source, sink);
  }

  private int print(ConnectorSpec source, ConnectorSpec sink) throws IOException {
    System.out.print(
        print == Format.JSON
            ? Manifests.json(List.of(source, sink))
            : Manifests.strimzi(source, sink, cluster, secret));
    return Lockstep.YES;
  }

  private int deployNode(NodeOptions node) throws SQLException, IOException {
    if (load || sinkName != null || (print == null && node.peer().isPresent())) {
      throw new CommandException(
          "A synchronous node has one sink, which connects to the node itself and loads nothing. Give its URL to --source, with no --target, --sink or --load.");
    }
    NodeConnectors connectors = node.connectors();
    return print != null
        ? print(connectors.source(), connectors.sink())
        : new NodeActions(options, output, yes).deploy(connectors);
  }

  private int handOver(String given) throws IOException {
    if (load || sinkName != null || !options.overrides.sink.isEmpty()) {
      throw new CommandException(
          "--from deploys no sink. Add one afterwards, with lockstep deploy --stream NAME.");
    }
    ConnectorSpec old =
        HandOver.find(
            given,
            print != null && Files.exists(Path.of(given))
                ? new DeployedStreams(List.of())
                : options.deployed());
    ConnectorSpec next = options.overrides.onSource(HandOver.successor(old, toDebezium));
    if (print != null) {
      System.out.print(
          print == Format.JSON ? Manifests.json(List.of(next)) : Manifests.resource(next, cluster));
      return Lockstep.YES;
    }
    HandOver handOver = new HandOver(options.requiredClient(), options.deployed(), old, next);
    handOver.requirePossible();
    DebeziumSettings.needless(old.config())
        .forEach((key, reason) -> output.say(key + " is left out. " + reason));
    if (!ConfigChanges.confirm(
        Map.of(old.name(), ConfigChanges.lines(old, next, each -> true)), yes, output.terminal())) {
      return Lockstep.NO;
    }
    handOver.run();
    String stream = next.get("topic.prefix");
    output.result(
        Map.of("stream", stream, "connectors", List.of(next.name())),
        List.of(
            toDebezium
                ? "Connector " + next + " is Debezium's again."
                : "Connector %1$s is Lockstep's now. To add a replica, run lockstep deploy --stream %2$s. To go back, run lockstep deploy --from %1$s --to-debezium."
                    .formatted(next, stream)));
    return Lockstep.YES;
  }

  private int deploy(String name, ConnectorSpec wantedSource, ConnectorSpec wantedSink)
      throws SQLException, IOException {
    ConnectorSpec source = wantedSource;
    ConnectorSpec sink = wantedSink;
    ConnectClient connect = options.requiredClient();
    databases.requireDistinct();
    ConnectorSpec oldSource = options.deployedSource(name).orElse(null);
    if (oldSource != null && DeployedStreams.commitsSynchronously(oldSource)) {
      throw new CommandException(
          "Stream '%s' has synchronous nodes. To deploy one, add --source-set commit.mode=synchronous. To copy one to a replica, give another --stream."
              .formatted(name));
    }
    requireNotReversed(name, oldSource != null && sinkName != null);
    ConnectorSpec oldSink =
        options.deployedSinks(name).stream()
            .filter(each -> each.name().equals(wantedSink.name()))
            .findAny()
            .orElse(null);
    Map<String, List<String>> changes = new LinkedHashMap<>();
    boolean keepsSettings =
        oldSource != null
            && (sinkName != null
                || load
                || oldSink == null
                || DeployedStreams.isDebezium(oldSource)
                || DeployedStreams.hasForeignTopics(oldSource));
    if (oldSource != null) {
      ConfigChanges.requireSame(
          oldSource.with("database.port", oldSource.config().getOrDefault("database.port", "5432")),
          source,
          "database.hostname",
          "database.port",
          "database.dbname");
      if (!keepsSettings) {
        ConfigChanges.requireSame(oldSource, source, "slot.name");
      }

      source =
          keepsSettings ? options.overrides.onSource(oldSource) : source.named(oldSource.name());

      sink = options.overrides.onSink(StreamOptions.withDebeziumSettings(sink, source));
    } else {
      options.requireFree(source.name());
    }
    String key =
        Stream.of(oldSource, oldSink)
            .filter(Objects::nonNull)
            .map(old -> old.config().get(SinkConfigDef.SIGNING_KEY))
            .filter(Objects::nonNull)
            .findFirst()
            .orElseGet(SchemaChoice::newKey);
    SchemaChoice choice =
        SchemaChoice.of(
            name,
            source,
            sink,
            databases.source(),
            databases.target(),
            key,
            keepsSettings && oldSink == null);
    choice.notes().forEach(output::say);
    source = choice.source();
    sink = choice.sink();
    boolean deploysSource =
        oldSource == null || !keepsSettings || !source.config().equals(oldSource.config());
    if (oldSource != null) {
      changes.put(source.name(), ConfigChanges.lines(oldSource, source, each -> true));
    }
    List<ConnectorSpec> connectors = new ArrayList<>(deploysSource ? List.of(source) : List.of());
    if (oldSource != null && needsOwnLoad(name, oldSink) && JoiningSink.isPossible(source)) {
      JoiningSink joining =
          JoiningSink.of(source, load ? sink.with(SinkConfigDef.EXISTING_ROWS, "replace") : sink);
      connectors.add(joining.loader());
      sink = joining.sink();
    } else if (load) {
      throw new CommandException(
          "--load needs a deployed source connector of Lockstep's that is no writable node. Remove it.");
    } else if (oldSink != null && !oldSink.get(JoinTopics.SETTING).isEmpty()) {
      sink = sink.withThoseOf(oldSink, JoiningSink.SINK_KEYS);
    }
    connectors.add(sink);
    if (oldSink != null) {
      ConfigChanges.requireSame(oldSink, sink, "connection.url");
      changes.put(sink.name(), ConfigChanges.lines(oldSink, sink, each -> true));
    } else {
      options.requireFree(sink.name());
    }
    if (!ConfigChanges.confirm(changes, yes, output.terminal())
        || (deploysSource
            && !yes
            && !DeployedStreams.isDebezium(source)
            && !SourceWarnings.mayPublish(databases.source(), source, output.terminal()))) {
      return Lockstep.NO;
    }

    ConnectorDeployer.deploy(connect, connectors);
    connectors.forEach(connector -> ConnectorDeployer.restart(connect, connector));

    output.result(
        Map.of("stream", name, "connectors", connectors.stream().map(ConnectorSpec::name).toList()),
        List.of(
            "Deployed "
                + connectors.stream().map(ConnectorSpec::name).collect(joining(" and "))
                + ". Follow stream '"
                + name
                + "' with lockstep status --watch."));
    return Lockstep.YES;
  }

  /** The stream would overwrite the new primary with the old one's rows. */
  private void requireNotReversed(String name, boolean addsTarget) {
    String latest = options.deployed().latest(name);
    if (!latest.equals(name) && !addsTarget) {
      throw new CommandException(
          "A cutover has replaced stream '%s' with '%s'. Give that to --stream, and its databases to --source and --target."
              .formatted(name, latest));
    }
  }

  /** Whether the target has no finished load, and no sink is bringing it one. */
  private boolean needsOwnLoad(String name, @Nullable ConnectorSpec oldSink) throws SQLException {
    if (load
        || (oldSink != null
            && !options.requiredClient().status(oldSink.name()).error().contains("--load"))) {
      return load;
    }
    try (Connection target = databases.target().open()) {
      return Progress.read(target, name).map(Progress::loading).orElse(true);
    }
  }
}
