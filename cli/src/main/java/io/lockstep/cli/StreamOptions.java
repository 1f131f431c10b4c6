package io.lockstep.cli;

import io.lockstep.cli.deploy.ReplicatedTables;
import io.lockstep.cli.terminal.CommandException;
import io.lockstep.embedded.ConnectClient;
import io.lockstep.embedded.ConnectorSpec;
import io.lockstep.postgres.jdbc.ConnectionInfo;
import io.lockstep.postgres.state.Status;
import io.lockstep.protocol.ControlMessage;
import io.lockstep.sink.config.DebeziumLosses;
import io.lockstep.sink.config.SinkConfig;
import io.lockstep.sink.config.SinkConfigDef;
import java.net.URI;
import java.net.URISyntaxException;
import java.sql.Connection;
import java.sql.SQLException;
import java.util.List;
import java.util.Optional;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine;

/** The options that say which stream is meant, and how its connectors are configured. */
final class StreamOptions {
  private static final String SINK_CLASS = "LockstepSinkConnector";

  @CommandLine.Option(
      names = "--connect",
      paramLabel = "URL",
      defaultValue = "${env:LOCKSTEP_CONNECT}",
      description =
          "Connect's REST API, such as http://user:password@host:8083. Or set LOCKSTEP_CONNECT.")
  @Nullable String connect;

  @CommandLine.Option(
      names = "--stream",
      paramLabel = "NAME",
      defaultValue = "${env:LOCKSTEP_STREAM}",
      description =
          "The stream's topic.prefix. Default: the only one there is; for a new one, the source database's name.")
  @Nullable String stream;

  @CommandLine.Mixin Overrides overrides = new Overrides();

  private @Nullable List<ConnectorSpec> deployed;

  private @Nullable ConnectClient client;

  Optional<ConnectClient> client() {
    if (client == null && connect != null && !connect.isBlank()) {
      client = new ConnectClient(address(connect));
    }
    return Optional.ofNullable(client);
  }

  private static URI address(String connect) {
    try {
      URI uri = new URI(connect.contains("://") ? connect.strip() : "http://" + connect.strip());
      if (uri.getHost() == null || !uri.getScheme().matches("https?")) {
        throw new URISyntaxException("", "");
      }
      return uri;
    } catch (URISyntaxException e) { // Its message would have the password.
      throw new CommandException(
          "Write --connect as http://host:8083, and percent-encode any password in it.");
    }
  }

  ConnectClient requiredClient() {
    return client()
        .orElseThrow(
            () ->
                new CommandException("Give Connect's URL with --connect, or in LOCKSTEP_CONNECT."));
  }

  private List<ConnectorSpec> deployed() {
    if (deployed == null) {
      deployed = client().map(ConnectClient::deployed).orElse(List.of());
    }
    return deployed;
  }

  private static boolean isSource(ConnectorSpec connector) {
    return connector
        .config()
        .getOrDefault("connector.class", "")
        .matches(".*(LockstepSource|Postgres)(Connector)?");
  }

  static boolean isDebezium(ConnectorSpec source) {
    return !source.config().getOrDefault("connector.class", "").contains("Lockstep");
  }

  /** If the source is stock Debezium, copies its settings that can lose data to the sink. */
  static ConnectorSpec withDebeziumSettings(ConnectorSpec sink, ConnectorSpec source) {
    ConnectorSpec told = sink;
    for (String key : isDebezium(source) ? DebeziumLosses.SETTINGS : List.<String>of()) {
      // Connect ignores a converter's settings unless the connector names the converter too.
      boolean ignored =
          key.startsWith("value.converter.") && !source.config().containsKey("value.converter");
      told = told.with(SinkConfigDef.DEBEZIUM + key, ignored ? null : source.config().get(key));
    }
    return told;
  }

  Optional<ConnectorSpec> deployedSource(String name) {
    return deployed().stream()
        .filter(
            connector -> isSource(connector) && name.equals(connector.config().get("topic.prefix")))
        .findFirst();
  }

  /** The stream's sinks: one for each target. */
  List<ConnectorSpec> deployedSinks(String name) {
    return deployed().stream()
        .filter(
            connector ->
                connector.config().getOrDefault("connector.class", "").endsWith(SINK_CLASS)
                    && Stream.of(ControlMessage.TOPIC_SUFFIX, ".transaction")
                        .anyMatch(
                            suffix ->
                                SinkConfig.subscription(connector.config()).test(name + suffix)))
        .toList();
  }

  /** Refuses a name that another stream's connector has. */
  void requireFree(String connector) {
    if (deployed().stream().anyMatch(each -> each.name().equals(connector))) {
      throw new CommandException(
          "Connector "
              + connector
              + " exists, and is not part of this stream. Choose another name with --sink or --stream.");
    }
  }

  /** The name for a stream that may not exist yet. */
  String newName(ConnectionInfo source) {
    String name = stream != null ? stream : source.name().replaceAll("[^\\w-]", "_");
    if (!name.matches("[\\w.-]{1,50}")) {
      throw new CommandException(
          "A stream's name has up to 50 letters, digits, '_', '-' and '.'. Give one with --stream.");
    }
    return name;
  }

  /** The name of the chosen stream in the target, or empty if none is there or was asked for. */
  Optional<String> nameIn(Connection target) throws SQLException {
    return nameAmong(Status.all(target));
  }

  Optional<String> nameAmong(List<Status> streams) {
    List<String> names = streams.stream().map(Status::name).toList();
    return names.isEmpty() && stream == null
        ? Optional.empty()
        : Optional.of(choose(names, "The target"));
  }

  String requiredNameIn(Connection target) throws SQLException {
    return nameIn(target)
        .orElseThrow(
            () ->
                new CommandException(
                    "No sink has started on the target. Check --target, or run lockstep deploy."));
  }

  /** The name of a stream that Connect has, or had. */
  String nameInConnect() {
    return stream != null
        ? stream
        : choose(
            deployed().stream()
                .filter(StreamOptions::isSource)
                .map(source -> source.config().getOrDefault("topic.prefix", ""))
                .filter(name -> !deployedSinks(name).isEmpty())
                .toList(),
            "Connect");
  }

  private String choose(List<String> names, String place) {
    if (stream == null ? names.size() != 1 : !names.contains(stream)) {
      throw new CommandException(
          place
              + (names.isEmpty()
                  ? " has no stream."
                  : " has the streams " + names + ". Name one of them with --stream."));
    }
    return stream != null ? stream : names.get(0);
  }

  /**
   * The filters of the deployed connectors, if Connect has them; or else those of the options.
   * Their addresses are replaced, since a config provider's placeholder would not parse.
   */
  ReplicatedTables replicatedTables(String name, DatabaseOptions databases) {
    ConnectorSpec source =
        overrides.onSource(
            deployedSource(name)
                .orElseGet(() -> ConnectorSpec.source(name, databases.source()))
                .with("database.port", "1"));
    ConnectorSpec sink =
        deployedSinks(name).stream()
            .findFirst()
            .orElseGet(() -> ConnectorSpec.sink(name, databases.target()))
            .with("connection.url", databases.target().jdbcUrl());
    return new ReplicatedTables(source, overrides.onSink(withDebeziumSettings(sink, source)));
  }
}
