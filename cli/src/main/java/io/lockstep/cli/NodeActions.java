package io.lockstep.cli;

import io.lockstep.cli.deploy.ConfigChanges;
import io.lockstep.cli.deploy.ConnectorDeployer;
import io.lockstep.cli.deploy.NodeConnectors;
import io.lockstep.cli.deploy.NodeRemoval;
import io.lockstep.cli.terminal.CommandException;
import io.lockstep.embedded.ConnectClient;
import io.lockstep.embedded.ConnectorSpec;
import io.lockstep.postgres.jdbc.ConnectionInfo;
import io.lockstep.postgres.synchronous.NodeIdentity;
import io.lockstep.source.config.SourceConfig;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.sql.SQLException;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;

/** What {@code deploy} and {@code remove} do for a synchronous node. Each returns the exit code. */
record NodeActions(StreamOptions options, Output output, boolean yes) {
  int deploy(NodeConnectors connectors) throws IOException {
    ConnectClient connect = options.requiredClient();
    Map<String, List<String>> changes = new LinkedHashMap<>();
    for (ConnectorSpec wanted : connectors.both()) {
      options
          .deployed()
          .named(wanted.name())
          .ifPresent(
              old -> {
                ConfigChanges.requireSame(
                    old,
                    wanted,
                    "database.hostname",
                    "database.port",
                    "database.dbname",
                    "slot.name",
                    "connection.url",
                    SourceConfig.COMMIT_MODE);
                changes.put(wanted.name(), ConfigChanges.lines(old, wanted, each -> true));
              });
    }
    if (!ConfigChanges.confirm(changes, yes, output.terminal())) {
      return Lockstep.NO;
    }
    ConnectorDeployer.deploy(connect, connectors.both());
    connectors.both().forEach(connector -> ConnectorDeployer.restart(connect, connector));
    output.result(
        Map.of(
            "stream",
            connectors.source().get("topic.prefix"),
            "connectors",
            connectors.both().stream().map(ConnectorSpec::name).toList()),
        List.of(
            "Deployed %s and %s. Let writers in once SELECT lockstep.sync() has succeeded on every node."
                .formatted(connectors.source(), connectors.sink())));
    return Lockstep.YES;
  }

  int remove(ConnectionInfo database, NodeIdentity node, boolean keepsState)
      throws SQLException, IOException {
    String what = "node '%s' of stream '%s'".formatted(node.name(), node.stream());
    if (!yes
        && !output
            .terminal()
            .confirm(
                "Remove "
                    + what
                    + "? Its later commits will reach no peer, and theirs will not reach it.")) {
      output.result(Map.of("removed", List.of()), List.of("Nothing was changed."));
      return Lockstep.NO;
    }
    NodeRemoval removal = new NodeRemoval(database, node);
    List<String> lines =
        new ArrayList<>(
            List.of("Removed " + what + ". The database takes ordinary commits again."));
    boolean caughtUp = removal.catchUp();
    if (!caughtUp) {
      lines.add("It could not take a last round, so it may lack commits that are in Kafka.");
    }
    String sink = removal.sinkName().orElse(node.stream() + "-" + node.name() + "-sink");
    removal.run(keepsState);
    List<String> removed = new ArrayList<>(List.of(what));
    try {
      ConnectClient connect = options.requiredClient();
      for (ConnectorSpec connector : options.deployed().connectors(node.stream())) {
        if (!connector.name().equals(sink)
            && !connector.get(SourceConfig.NODE).equals(node.name())) {
          continue;
        }
        if (caughtUp || removal.isAddressedBy(connector)) {
          ConnectorDeployer.delete(connect, connector);
          removed.add("connector " + connector);
          lines.add("Deleted connector " + connector + ".");
        } else {
          lines.add(
              "Connector "
                  + connector
                  + " stays, since it names another address, and this database may be a copy of its node.");
        }
      }
    } catch (CommandException | UncheckedIOException | ConnectClient.RefusedException e) {
      lines.add("Its connectors can do nothing more, but could not be deleted: " + e.getMessage());
    }
    lines.add("Kafka keeps the commit log, so new nodes need another --stream.");
    output.result(Map.of("removed", removed), lines);
    return Lockstep.YES;
  }
}
