package io.lockstep.cli;

import static java.util.Objects.requireNonNullElse;

import io.lockstep.cli.deploy.DataFolder;
import io.lockstep.cli.deploy.DeployedStreams;
import io.lockstep.cli.deploy.ReplicatedTables;
import io.lockstep.cli.deploy.ReverseNames;
import io.lockstep.cli.terminal.CommandException;
import io.lockstep.embedded.ConnectClient;
import io.lockstep.embedded.ConnectorSpec;
import io.lockstep.postgres.jdbc.ConnectionInfo;
import io.lockstep.postgres.state.Status;
import io.lockstep.sink.config.DebeziumLosses;
import io.lockstep.sink.config.SinkConfigDef;
import java.net.URI;
import java.net.URISyntaxException;
import java.nio.file.Path;
import java.sql.Connection;
import java.sql.SQLException;
import java.util.Comparator;
import java.util.List;
import java.util.Optional;
import java.util.regex.Pattern;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine;

/** The options that say which stream is meant, and how its connectors are configured. */
final class StreamOptions {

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

  @CommandLine.Option(
      names = "--data",
      paramLabel = "FOLDER",
      defaultValue = "${env:LOCKSTEP_DATA}",
      description =
          "The folder of a lockstep run, in place of --connect. Or set LOCKSTEP_DATA. Default: ./lockstep-data, if it is there.")
  @Nullable Path data;

  @CommandLine.Mixin Overrides overrides = new Overrides();
  @CommandLine.Mixin ConnectSecurity security = new ConnectSecurity();

  private @Nullable DeployedStreams deployed;

  private @Nullable ConnectClient client;

  /** The folder of {@code run}, unless {@code --connect} names another Connect. */
  Optional<DataFolder.Found> folder() {
    if (connect != null && !connect.isBlank()) {
      return Optional.empty();
    }
    Optional<DataFolder.Found> found =
        DataFolder.find(requireNonNullElse(data, RunCommand.USUAL_FOLDER));
    if (data != null && found.isEmpty()) {
      throw new CommandException(
          data + " is not a folder that lockstep run has used. Check --data.");
    }
    return found.filter(
        folder ->
            stream == null
                || data != null
                || ReverseNames.base(stream).equals(ReverseNames.base(folder.stream())));
  }

  Optional<ConnectClient> client() {
    if (client == null) {
      client =
          folder()
              .map(DataFolder.Found::connect)
              .or(() -> Optional.ofNullable(connect))
              .filter(url -> !url.isBlank())
              .map(
                  url ->
                      folder().isPresent()
                          ? new ConnectClient(address(url))
                          : security.client(address(url)))
              .orElse(null);
    }
    return Optional.ofNullable(client);
  }

  /**
   * Turns to the stream that the last {@code cutover --reverse} between the two databases has
   * started, if there is one. Returns whether that has swapped source and target.
   */
  boolean followCutovers(DatabaseOptions databases) {
    if (databases.source == null || databases.target == null) {
      return false;
    }
    List<String> swapped = ReverseNames.between(databases.target, databases.source);
    String latest =
        Stream.concat(
                swapped.stream(), ReverseNames.between(databases.source, databases.target).stream())
            .filter(
                name -> stream == null || ReverseNames.base(name).equals(ReverseNames.base(stream)))
            .max(Comparator.comparingInt(ReverseNames::turns))
            .orElse(null);
    if (latest == null) {
      return false;
    }
    stream = latest;
    if (swapped.contains(latest)) {
      databases.swap();
    }
    return swapped.contains(latest);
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
                new CommandException(
                    folder()
                        .map(
                            folder ->
                                "lockstep run is not running in "
                                    + folder.path()
                                    + ". Start it, and try again.")
                        .orElse(
                            "Give Connect's URL with --connect or in LOCKSTEP_CONNECT, or the folder of a lockstep run with --data.")));
  }

  DeployedStreams deployed() {
    if (deployed == null) {
      deployed = new DeployedStreams(client().map(ConnectClient::deployed).orElse(List.of()));
    }
    return deployed;
  }

  /**
   * Gives a sink what it needs to know of its source: the settings of stock Debezium that can lose
   * data, or the converters beside foreign topics.
   */
  static ConnectorSpec withDebeziumSettings(ConnectorSpec sink, ConnectorSpec source) {
    ConnectorSpec told = sink;
    for (String converter :
        DeployedStreams.hasForeignTopics(source)
            ? List.of("value.converter", "header.converter")
            : List.<String>of()) {
      // The recommended ones read JSON and text. A source that names none has the worker's.
      boolean readable =
          source
              .get(converter)
              .matches(
                  converter.startsWith("value")
                      ? ".*\\.(connect\\.json\\.Json|String|ByteArray|BinaryData)Converter"
                      : ".*\\.(String|SimpleHeader)Converter");
      if (!readable) {
        told =
            told.with(converter, null).withThoseOf(source, Pattern.quote(converter) + "(\\..*)?");
      }
    }
    for (String key :
        DeployedStreams.isDebezium(source) ? DebeziumLosses.SETTINGS : List.<String>of()) {
      // Connect ignores a converter's settings unless the connector names the converter too.
      boolean ignored =
          key.startsWith("value.converter.") && !source.config().containsKey("value.converter");
      told = told.with(SinkConfigDef.DEBEZIUM + key, ignored ? null : source.config().get(key));
    }
    return told;
  }

  Optional<ConnectorSpec> deployedSource(String name) {
    return deployed().source(name);
  }

  List<ConnectorSpec> deployedSinks(String name) {
    return deployed().sinks(name);
  }

  /** The stream's sink that writes to a target, as the target knows it; or else its first. */
  Optional<ConnectorSpec> deployedSink(String name, ConnectionInfo target) {
    List<ConnectorSpec> sinks = deployedSinks(name);
    try {
      List<String> named =
          sinks.size() < 2
              ? List.of()
              : target.query("SELECT connector FROM lockstep.streams WHERE name = ?", name);
      return sinks.stream()
          .filter(sink -> named.contains(sink.name()))
          .findAny()
          .or(sinks.stream()::findFirst);
    } catch (SQLException e) {
      return sinks.stream().findFirst(); // No sink has started there.
    }
  }

  /** Refuses a name that another stream's connector has. */
  void requireFree(String connector) {
    if (deployed().all().stream().anyMatch(each -> each.name().equals(connector))) {
      throw new CommandException(
          "Connector "
              + connector
              + " exists, and is not part of this stream. Choose another name with --sink or --stream.");
    }
  }

  /** The name for a stream that may not exist yet. */
  String newName(ConnectionInfo source) {
    return requireValid(
        stream != null
            ? stream
            : folder()
                .map(DataFolder.Found::stream)
                .orElse(source.name().replaceAll("[^\\w-]", "_")));
  }

  static String requireValid(String name) {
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
        : client().isEmpty() && folder().isPresent()
            ? folder().get().stream()
            : choose(
                deployed().sources().stream()
                    .map(source -> source.config().getOrDefault("topic.prefix", ""))
                    .filter(name -> !deployedSinks(name).isEmpty())
                    .distinct()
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
        deployedSink(name, databases.target())
            .orElseGet(() -> ConnectorSpec.sink(name, databases.target()))
            .with("connection.url", databases.target().jdbcUrl());
    return new ReplicatedTables(source, overrides.onSink(withDebeziumSettings(sink, source)));
  }
}
