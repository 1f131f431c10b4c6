package io.lockstep.cli.cutover;

import io.lockstep.cli.deploy.ConnectorDeployer;
import io.lockstep.cli.deploy.DeployedStreams;
import io.lockstep.cli.deploy.ReverseNames;
import io.lockstep.cli.deploy.SchemaChoice;
import io.lockstep.cli.deploy.StreamRemoval;
import io.lockstep.cli.terminal.CommandException;
import io.lockstep.embedded.ConnectClient;
import io.lockstep.embedded.ConnectorSpec;
import io.lockstep.postgres.definition.DefinitionReader;
import io.lockstep.postgres.jdbc.ConnectionInfo;
import io.lockstep.postgres.jdbc.Sql;
import io.lockstep.postgres.state.ObjectStore;
import io.lockstep.postgres.state.Progress;
import io.lockstep.sink.config.SinkConfigDef;
import io.lockstep.source.config.SourceConfig;
import io.lockstep.source.config.SourceConfigValidator;
import java.sql.Connection;
import java.sql.SQLException;
import java.time.Duration;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.stream.Stream;

/**
 * The stream from the new primary to the old one. Its slot is created once the forward sink is
 * fenced, when the two are equal, so it needs no load and brings back none of the forward changes.
 */
public final class ReverseStream {
  /** The settings that a way back takes from the forward connectors. */
  public static final String SOURCE_KEYS =
      "(?!database\\.|topic\\.prefix$|slot\\.name$|publication\\.|snapshot\\.|schema\\.(capture|signing)|name$).*";

  public static final String SINK_KEYS =
      "(?!connection\\.|topics|join\\.|skip\\.|load\\.|schema\\.signing|name$).*";
  private static final String ONE_WAY_KEYS =
      "column\\..*|(schema|table)\\.map|transforms|node\\.name|snapshot\\.select\\..*";
  private static final Duration START_TIMEOUT = Duration.ofMinutes(5);

  private final ConnectClient connect;
  private final ConnectionInfo oldPrimary;
  private final ConnectionInfo newPrimary;
  private final ConnectorSpec forwardSource;
  private final ConnectorSpec forwardSink;
  private final String name;
  private ConnectorSpec source;
  private ConnectorSpec sink;

  public ReverseStream(
      ConnectClient connect,
      ConnectionInfo oldPrimary,
      ConnectionInfo newPrimary,
      ConnectorSpec forwardSource,
      ConnectorSpec forwardSink) {
    this.connect = connect;
    this.oldPrimary = oldPrimary;
    this.newPrimary = newPrimary;
    this.forwardSource = forwardSource;
    this.forwardSink = forwardSink;
    this.name = ReverseNames.next(forwardSource.get("topic.prefix"));
    this.source =
        ConnectorSpec.source(
                name,
                withPasswordOf(
                    newPrimary, forwardSink, "connection.username", "connection.password"))
            .withThoseOf(forSinkAlone(forwardSource), SOURCE_KEYS)
            .with("snapshot.mode", "no_data");
    this.sink =
        ConnectorSpec.sink(
                name,
                withPasswordOf(oldPrimary, forwardSource, "database.user", "database.password"))
            .withThoseOf(forwardSink, SINK_KEYS);
  }

  /**
   * A source connector's settings, without those for foreign topics. Their consumers stay on the
   * forward stream.
   */
  private static ConnectorSpec forSinkAlone(ConnectorSpec source) {
    if (!DeployedStreams.hasForeignTopics(source)) {
      return source;
    }
    Map<String, String> config = new LinkedHashMap<>(source.config());
    SourceConfigValidator.unpackable(source.config()).forEach(config::remove);
    config
        .keySet()
        .removeIf(key -> key.startsWith("topic.creation.") || key.equals("heartbeat.interval.ms"));
    return new ConnectorSpec(source.name(), config).with(SourceConfig.FORMAT, "packed");
  }

  /** Takes a deployed connector's password for the same role, which may be a config provider's. */
  private static ConnectionInfo withPasswordOf(
      ConnectionInfo database, ConnectorSpec deployed, String userKey, String passwordKey) {
    return deployed.get(userKey).equals(database.user())
            && deployed.get(passwordKey).startsWith("${")
        ? database.as(database.user(), deployed.get(passwordKey))
        : database;
  }

  public String name() {
    return name;
  }

  /** What keeps the stream from being reversed, each with its remedy. It changes nothing. */
  public List<String> obstacles(Move move) throws SQLException {
    List<String> oneWay =
        Stream.of(forSinkAlone(forwardSource), forwardSink)
            .flatMap(
                connector ->
                    connector.config().keySet().stream()
                        .filter(key -> key.matches(ONE_WAY_KEYS) && !connector.get(key).isEmpty()))
            .map(key -> key.replaceFirst("\\.with\\..*", ""))
            .toList();
    if (DeployedStreams.isDebezium(forwardSource)
        || !oneWay.isEmpty()
        || !move.replicated().terms(move.source()).isEmpty()) {
      return List.of(
          "With %s the target is no exact copy, so its rows cannot go back. Cut over without --reverse."
              .formatted(
                  DeployedStreams.isDebezium(forwardSource)
                      ? "stock Debezium"
                      : oneWay.isEmpty()
                          ? "the publication's row filters or column lists"
                          : oneWay));
    }
    return ConnectorDeployer.problems(
            connect, List.of(source, sink.with(SinkConfigDef.EVOLUTION, "basic")))
        .stream()
        .map(
            problem ->
                "The way back cannot start, with the target's role as its source and the source's as its sink. "
                    + problem)
        .toList();
  }

  /** Deploys the sink, which has nothing to read yet. Returns what the operator should know. */
  public List<String> prepare(Move move) throws SQLException {
    List<String> notes = List.of();
    if (forwardSink.get(SinkConfigDef.EVOLUTION).equalsIgnoreCase("full")) {
      ObjectStore objects = new ObjectStore(move.source(), name);
      objects.adopt(DefinitionReader.read(move.target()), DefinitionReader.read(move.source()));
      SchemaChoice choice =
          SchemaChoice.of(
              name,
              source,
              sink.with(SinkConfigDef.EVOLUTION, null),
              newPrimary,
              oldPrimary,
              forwardSource.get(SourceConfig.SIGNING_KEY),
              false);
      source = choice.source();
      sink = choice.sink();
      notes = choice.notes().stream().map(note -> "On the way back: " + note).toList();
    }
    ConnectorDeployer.deploy(connect, List.of(sink));
    return notes;
  }

  /** Deploys the source, and waits until the old primary follows the new one. */
  public void start() throws SQLException, InterruptedException {
    connect.deploy(source);
    long deadline = System.nanoTime() + START_TIMEOUT.toNanos();
    try (Connection old = oldPrimary.open()) {
      while (Progress.read(old, name).filter(progress -> !progress.loading()).isEmpty()) {
        ConnectorDeployer.requireHealthy(connect, List.of(source, sink));
        if (System.nanoTime() - deadline > 0) {
          throw new CommandException(
              "The way back has not started in %s minutes. Its slot waits for the transactions that are open on the target's server: end them."
                  .formatted(START_TIMEOUT.toMinutes()));
        }
        Thread.sleep(50);
      }
    }
  }

  /** Takes away whatever {@link #prepare} and {@link #start} have made. */
  public void remove() throws SQLException, InterruptedException {
    StreamRemoval removal = new StreamRemoval(name);
    removal.addConnectors(connect, new DeployedStreams(connect.deployed()).connectors(name));
    removal.run();
    removal = new StreamRemoval(name);
    removal.addSource(newPrimary, source, false);
    removal.addTarget(oldPrimary);
    removal.run();
  }

  /**
   * Takes the forward sink down, and its source too unless other sinks or consumers read that.
   * Those then get the new primary's changes through the old one.
   */
  public List<String> removeForward() throws SQLException, InterruptedException {
    String forward = forwardSource.get("topic.prefix");
    DeployedStreams deployed = new DeployedStreams(connect.deployed());
    boolean alone =
        deployed.sinks(forward).size() == 1 && !DeployedStreams.hasForeignTopics(forwardSource);
    String slot = forwardSource.config().getOrDefault("slot.name", "debezium");
    StreamRemoval removal = new StreamRemoval(forward);
    removal.addConnectors(connect, alone ? deployed.connectors(forward) : List.of(forwardSink));
    if (alone) {
      removal.addSource(oldPrimary, forwardSource, false);
    }
    removal.addTarget(newPrimary);
    try {
      removal.run();
    } catch (SQLException | RuntimeException e) {
      throw new CommandException(
          "The cutover is done, and the way back runs. But the old stream could not be taken down: %s%nRemove these by hand: %s.%s"
              .formatted(
                  e.getMessage(),
                  String.join(", ", removal.doomed()),
                  removal.doomed().contains("slot " + slot)
                      ? " The old primary keeps WAL until you run there: SELECT pg_drop_replication_slot("
                          + Sql.literal(slot)
                          + ");"
                      : ""),
          e);
    }
    return alone
        ? removal.notes()
        : List.of(
            "Stream '"
                + forward
                + "' goes on to its other targets and consumers, from the old primary.");
  }
}
