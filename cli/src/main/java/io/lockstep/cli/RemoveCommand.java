package io.lockstep.cli;

import io.lockstep.cli.deploy.DataFolder;
import io.lockstep.cli.deploy.DeployedStreams;
import io.lockstep.cli.deploy.ReverseNames;
import io.lockstep.cli.deploy.StreamRemoval;
import io.lockstep.cli.terminal.CommandException;
import io.lockstep.embedded.ConnectClient;
import io.lockstep.embedded.ConnectorSpec;
import io.lockstep.embedded.Disk;
import io.lockstep.postgres.jdbc.ConnectionInfo;
import io.lockstep.postgres.jdbc.SqlErrors;
import io.lockstep.postgres.synchronous.NodeIdentity;
import io.lockstep.sink.config.SinkConfig;
import java.io.IOException;
import java.nio.file.Path;
import java.sql.SQLException;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.concurrent.Callable;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine;

@CommandLine.Command(
    name = "remove",
    description =
        "Take down a stream: its connectors, and all that Lockstep has installed on the source and the target. The replicated tables stay.")
final class RemoveCommand implements Callable<Integer> {
  @CommandLine.Mixin DatabaseOptions databases = new DatabaseOptions();
  @CommandLine.Mixin StreamOptions options = new StreamOptions();
  @CommandLine.Mixin Output output = new Output();

  @CommandLine.Option(
      names = "--sink",
      paramLabel = "NAME",
      description = "Take down only this sink. The stream's other targets go on.")
  @Nullable String sinkName;

  @CommandLine.Option(
      names = "--with-source",
      description =
          "Also take down a source with topic.format=debezium, whose topics others may read.")
  boolean withSource;

  @CommandLine.Option(
      names = "--keep-state",
      description =
          "Keep the target's schema lockstep, with the stream's progress and conflict log.")
  boolean keepsState;

  @CommandLine.Option(
      names = {"-y", "--yes"},
      description = "Do not ask.")
  boolean yes;

  @Override
  public Integer call() throws SQLException, IOException, InterruptedException {
    if (withSource && sinkName != null) {
      throw new CommandException("--sink leaves the source. Remove it, or --with-source.");
    }
    NodeOptions nodeOptions = new NodeOptions(databases, options);
    Optional<NodeIdentity> node = nodeOptions.installed();
    if (node.isPresent()) {
      return removeNode(nodeOptions, node.get());
    }
    options.followCutovers(databases);
    // A run that has ended has left its connectors in its folder, which goes with them.
    Path idleFolder =
        options
            .folder()
            .filter(
                folder ->
                    folder.connect() == null
                        && sinkName == null
                        && ReverseNames.base(options.nameInConnect())
                            .equals(ReverseNames.base(folder.stream())))
            .map(DataFolder.Found::path)
            .orElse(null);
    // A stream that is named can be taken out of the databases after its connectors are gone.
    ConnectClient connect =
        idleFolder == null && options.stream == null
            ? options.requiredClient()
            : options.client().orElse(null);
    String name = options.nameInConnect();
    if (options.deployed().connectors(name).stream()
        .anyMatch(DeployedStreams::commitsSynchronously)) {
      throw new CommandException(
          "Stream '%s' has synchronous nodes. Remove each with its URL in --source. Of a node that is lost, delete the two connectors."
              .formatted(name));
    }
    StreamRemoval removal = new StreamRemoval(name);
    List<ConnectorSpec> sinks =
        options.deployedSinks(name).stream()
            .filter(sink -> sinkName == null || sink.name().equals(sinkName))
            .toList();
    // Other consumers depend on such a source, so it does not go with its replicas.
    boolean keepsSource =
        sinkName != null
            || (!withSource
                && options
                    .deployedSource(name)
                    .filter(DeployedStreams::hasForeignTopics)
                    .isPresent());
    if (connect != null) {
      removal.addConnectors(
          connect, keepsSource ? withLoaders(name, sinks) : options.deployed().connectors(name));
    }
    if (!keepsSource) {
      addSource(removal, connect, name);
    } else if (sinkName == null) {
      removal
          .notes()
          .add(
              "The source connector and its slot stay, for the other consumers of its topics. To remove those too, run this with --with-source --stream "
                  + name
                  + ".");
    }
    if (!keepsState) {
      addTargets(removal, name, sinks);
    }
    if (removal.doomed().isEmpty() && keepsSource && sinkName == null) {
      throw new CommandException(
          "Stream '" + name + "' has no replica. " + String.join(" ", removal.notes()));
    } else if (removal.doomed().isEmpty()) {
      throw new CommandException(
          "Neither Connect nor the databases have anything of stream '%s'%s. Check the options."
              .formatted(name, sinkName == null ? "" : " for sink " + sinkName));
    }
    List<String> doomed = new ArrayList<>(removal.doomed());
    doomed.addAll(idleFolder == null ? List.of() : List.of("the folder " + idleFolder));
    removal.notes().forEach(output::say);
    removal.notes().clear();
    if (!yes
        && !output
            .terminal()
            .confirm(
                "Remove "
                    + String.join(", ", doomed)
                    + "? Replicating again will take a new load.")) {
      output.result(Map.of("removed", List.of()), List.of("Nothing was changed."));
      return Lockstep.NO;
    }
    removal.run();
    if (idleFolder != null) {
      Disk.delete(idleFolder);
    } else if (options.folder().isEmpty() && !keepsSource) {
      removal.notes().add("Kafka keeps the topics " + name + ".*.");
    }
    output.result(
        Map.of("removed", doomed),
        Stream.concat(
                Stream.of("Removed " + String.join(", ", doomed) + "."), removal.notes().stream())
            .toList());
    return Lockstep.YES;
  }

  private int removeNode(NodeOptions given, NodeIdentity node) throws SQLException, IOException {
    if (sinkName != null || withSource || given.peer().isPresent()) {
      throw new CommandException(
          "Synchronous nodes are removed one at a time. Give one to --source, with no --target, --sink or --with-source.");
    }
    return new NodeActions(options, output, yes).remove(given.database(), node, keepsState);
  }

  private List<ConnectorSpec> withLoaders(String name, List<ConnectorSpec> sinks) {
    return Stream.concat(
            options.deployed().loaders(name).stream()
                .filter(
                    loader ->
                        sinks.stream()
                                .anyMatch(sink -> loader.name().startsWith(sink.name() + "-load-"))
                            || loader.name().startsWith(sinkName + "-load-")),
            sinks.stream())
        .toList();
  }

  private void addSource(StreamRemoval removal, @Nullable ConnectClient connect, String name)
      throws SQLException {
    Optional<ConnectorSpec> deployed = options.deployedSource(name);
    ConnectorSpec source =
        options.overrides.onSource(
            deployed.orElseGet(() -> ConnectorSpec.source(name, databases.source())));
    // A connector that meets somebody else's slot fails with no offsets.
    boolean foreignSlot =
        connect != null
            && deployed.isPresent()
            && !source.get("slot.name").equals(ConnectorSpec.slotOf(name))
            && !connect.status(source.name()).state().equals("RUNNING")
            && !connect.hasOffsets(source.name());
    removal.addSource(databases.source(), source, foreignSlot);
    if (ReverseNames.turns(name) > 0
        && databases.target == null
        && !removal.doomed().contains("slot " + source.get("slot.name"))) {
      throw new CommandException(
          "Stream '"
              + name
              + "' is a way back, whose slot is not on this source. Give --target too.");
    }
  }

  /** Reaches the target that was given with those credentials, and any other with its sink's. */
  private void addTargets(StreamRemoval removal, String name, List<ConnectorSpec> sinks)
      throws SQLException {
    ConnectionInfo given = databases.target;
    ConnectorSpec ofGiven = given == null ? null : options.deployedSink(name, given).orElse(null);
    if (given != null
        && (sinkName == null || (ofGiven != null && ofGiven.name().equals(sinkName)))) {
      try {
        removal.addTarget(given);
      } catch (SQLException e) {
        removal
            .notes()
            .add(
                "The target keeps its schema lockstep: %s. Run this again later, with --stream %s."
                    .formatted(SqlErrors.describe(e), name));
      }
    } else if (given == null && sinks.isEmpty()) {
      removal.notes().add("The target keeps its schema lockstep, since no --target was given.");
    }
    for (ConnectorSpec sink : sinks.stream().filter(each -> !each.equals(ofGiven)).toList()) {
      try {
        SinkConfig config = SinkConfig.of(sink.config());
        ConnectionInfo target = DatabaseUrls.parse(config.url().jdbc(), Map.of());
        removal.addTarget(
            config.user() == null
                ? target
                : target.as(
                    config.user(),
                    config.password() == null ? target.password() : config.password().value()));
      } catch (SQLException | IllegalArgumentException | CommandLine.TypeConversionException e) {
        removal
            .notes()
            .add(
                "The target of %s could not be reached, and keeps its schema lockstep. Run this again with --stream %s and its --target."
                    .formatted(sink, name));
      }
    }
  }
}
