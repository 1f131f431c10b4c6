package io.lockstep.cli;

import io.lockstep.cli.deploy.DeployedStreams;
import io.lockstep.cli.deploy.NodeConnectors;
import io.lockstep.cli.terminal.CommandException;
import io.lockstep.embedded.ConnectorSpec;
import io.lockstep.postgres.jdbc.ConnectionInfo;
import io.lockstep.postgres.synchronous.NodeIdentity;
import io.lockstep.source.config.SourceConfig;
import java.sql.Connection;
import java.sql.SQLException;
import java.util.HashMap;
import java.util.Map;
import java.util.Optional;

/**
 * What the options of a command say of a synchronous node. Both of its connectors connect to it, so
 * either URL names it.
 */
record NodeOptions(DatabaseOptions databases, StreamOptions options) {
  /** Whether the settings ask for a synchronous node. */
  boolean isAskedFor() {
    return asksForNode(options.overrides.source) || asksForNode(options.overrides.sink);
  }

  static boolean asksForNode(Map<String, String> settings) {
    return DeployedStreams.commitsSynchronously(given(settings));
  }

  private static ConnectorSpec given(Map<String, String> settings) {
    Map<String, String> trimmed = new HashMap<>();
    settings.forEach((key, value) -> trimmed.put(key.strip(), value));
    return new ConnectorSpec("", trimmed);
  }

  ConnectionInfo database() {
    return databases.source == null && databases.target != null
        ? databases.target
        : databases.source();
  }

  /** The other database that the options name, if there is one. */
  Optional<ConnectionInfo> peer() throws SQLException {
    return databases.source == null || databases.target == null || databases.areOneDatabase()
        ? Optional.empty()
        : Optional.of(databases.target());
  }

  /** The connectors that the settings ask for. */
  NodeConnectors connectors() {
    String node = given(options.overrides.source).get(SourceConfig.NODE);
    if (node.isEmpty() || options.stream == null) {
      throw new CommandException(
          "A synchronous node needs --stream, the same on every node, and --source-set node.name=NAME, another on each.");
    }
    NodeConnectors recommended =
        NodeConnectors.of(StreamOptions.requireValid(options.stream), node, database());
    return new NodeConnectors(
        options.overrides.onSource(recommended.source()),
        options.overrides.onSink(recommended.sink()));
  }

  /**
   * The node that the options name, unless they mean a stream that copies it to an ordinary target.
   */
  Optional<NodeIdentity> installed() throws SQLException {
    if ((databases.source == null && databases.target == null) || !isNode(database())) {
      return Optional.empty();
    }
    if (options.stream == null && databases.target != null && !isNode(databases.target)) {
      return Optional.empty();
    }
    try (Connection connection = database().open()) {
      return NodeIdentity.readAny(connection)
          .filter(node -> options.stream == null || options.stream.equals(node.stream()));
    }
  }

  /** A database that cannot be reached counts as none, and is left to the command's own error. */
  static boolean isNode(ConnectionInfo database) {
    try {
      return NodeIdentity.exists(database);
    } catch (SQLException e) {
      return false;
    }
  }

  /** Refuses a command that is for one-way streams. */
  void refuse(String command) {
    if (isAskedFor() || (databases.target != null && isNode(databases.target))) {
      throw refusal(command);
    }
  }

  static CommandException refusal(String command) {
    return new CommandException(
        "lockstep %s is not for synchronous nodes. They have check, deploy, status, verify, restart and remove."
            .formatted(command));
  }
}
