package io.lockstep.cli;

import io.lockstep.cli.cutover.ReverseStream;
import io.lockstep.cli.deploy.ConfigChanges;
import io.lockstep.cli.deploy.ConnectorDeployer;
import io.lockstep.cli.deploy.DataFolder;
import io.lockstep.cli.deploy.DeployedStreams;
import io.lockstep.cli.deploy.JoiningSink;
import io.lockstep.cli.deploy.LocalConnect;
import io.lockstep.cli.deploy.ReverseNames;
import io.lockstep.cli.deploy.SchemaChoice;
import io.lockstep.cli.deploy.SourceWarnings;
import io.lockstep.cli.run.DiskLimit;
import io.lockstep.cli.run.RunMonitor;
import io.lockstep.cli.run.WorkerLog;
import io.lockstep.cli.terminal.CommandException;
import io.lockstep.cli.terminal.Terminal;
import io.lockstep.embedded.ChildProcess;
import io.lockstep.embedded.Cleanup;
import io.lockstep.embedded.ConnectClient;
import io.lockstep.embedded.ConnectorSpec;
import io.lockstep.embedded.Disk;
import io.lockstep.postgres.jdbc.ConnectionInfo;
import io.lockstep.postgres.state.Progress;
import java.io.IOException;
import java.nio.file.Path;
import java.sql.Connection;
import java.sql.SQLException;
import java.util.HashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.concurrent.Callable;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import java.util.stream.Stream;
import org.apache.kafka.clients.admin.Admin;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine;

@CommandLine.Command(
    name = "run",
    description =
        "Replicate one database to another, with Kafka and Connect kept in a local folder. Ctrl-C stops; the same command carries on.")
final class RunCommand implements Callable<Integer> {
  static final Path USUAL_FOLDER = Path.of("lockstep-data");

  private static final int USUAL_METRICS_PORT = 9404;
  private static final String SOURCE_PASSWORD = "LOCKSTEP_SOURCE_PASSWORD";
  private static final String TARGET_PASSWORD = "LOCKSTEP_TARGET_PASSWORD";

  /** The sink's settings that other commands make, and that a restart keeps. */
  private static final String KEPT_SINK_KEYS = "skip\\..*|" + JoiningSink.SINK_KEYS;

  @CommandLine.Mixin DatabaseOptions databases = new DatabaseOptions();
  @CommandLine.Mixin Overrides overrides = new Overrides();

  @CommandLine.Option(
      names = "--data",
      paramLabel = "FOLDER",
      defaultValue = "${env:LOCKSTEP_DATA:-lockstep-data}",
      description =
          "Where Kafka and Connect keep their state. Or set LOCKSTEP_DATA. Default: ./lockstep-data.")
  Path data = USUAL_FOLDER;

  @CommandLine.Option(
      names = "--stream",
      paramLabel = "NAME",
      defaultValue = "${env:LOCKSTEP_STREAM}",
      description =
          "The stream's name, which its slot is named after. Default: the folder's, or a made-up one.")
  @Nullable String given;

  @CommandLine.Option(
      names = "--metrics",
      paramLabel = "[HOST:]PORT",
      description =
          "Where to serve Prometheus's metrics. Default: 127.0.0.1:9404, or a free port if that is taken.")
  @Nullable String metrics;

  @CommandLine.Option(
      names = "--max-disk",
      paramLabel = "SIZE",
      description =
          "How much the changes in the folder may take, such as 500MB. Past it, capture pauses. Default: ${DEFAULT-VALUE}.")
  String mostDisk = "20GB";

  @CommandLine.Option(
      names = {"-y", "--yes"},
      description =
          "Do not ask before giving tables a replica identity, and allow other filters or masks than last time.")
  boolean yes;

  private final Terminal terminal = new Terminal(System.out);
  private final Map<String, String> secrets = new HashMap<>();
  private volatile boolean removed;

  @Override
  public Integer call() throws IOException, SQLException, InterruptedException {
    if (Stream.of(overrides.source, overrides.sink).anyMatch(NodeOptions::asksForNode)) {
      throw NodeOptions.refusal("run");
    }
    long diskLimit = diskLimit();
    String metricsAddress = metricsAddress();
    List<String> ids = databases.requireDistinct();
    try (Cleanup cleanup = Cleanup.atExit()) {
      DataFolder folder = cleanup.add(DataFolder.open(data));
      boolean restarts = !folder.isNew();
      String first = claim(folder, ids);
      secrets.put("LOCKSTEP_SIGNING_KEY", folder.signingKey());
      ConnectorSpec sink = overrides.sink(first, hidePassword(databases.target(), TARGET_PASSWORD));
      ConnectorSpec source =
          JoiningSink.packedIfPossible(
              overrides.source(first, hidePassword(databases.source(), SOURCE_PASSWORD)), sink);
      boolean begun =
          restarts
              && (hasSlot(source)
                  || !ReverseNames.between(databases.target(), databases.source()).isEmpty()
                  || !ReverseNames.between(databases.source(), databases.target()).isEmpty());
      if (!begun && !yes && !SourceWarnings.mayPublish(databases.source(), source, terminal)) {
        return Lockstep.NO;
      }
      cleanup.atEnd(() -> sayFarewell(folder));
      terminal.say("Starting Kafka and Connect in " + folder.path() + "...");
      LocalConnect servers =
          LocalConnect.start(folder.path(), true, secrets, metricsAddress, cleanup);
      ConnectClient connect = servers.worker().client();
      WorkerLog log = new WorkerLog(servers.worker().log());
      DeployedStreams deployed = new DeployedStreams(connect.deployed());
      String stream = deployed.latest(first);
      if (!deploy(
          connect,
          deployed,
          stream.equals(first)
              ? choose(first, source, sink, deployed)
              : overridden(deployed, stream))) {
        return Lockstep.NO;
      }
      // Or the next run would first start them with old settings.
      cleanup.atEnd(() -> connect.connectors().forEach(connect::stop));
      cleanup.atEnd(() -> terminal.say("Stopping..."));
      folder.publish(servers.worker().url());
      RunMonitor.Ends ends = new RunMonitor.Ends(first, databases.source(), databases.target());
      terminal.say(
          "Replicating to %s as stream %s. The metrics are at http://%s/metrics, and the log is %s."
              .formatted(ends.targetOf(stream), stream, metricsAddress, servers.worker().log()));
      RunMonitor monitor =
          new RunMonitor(
              ends,
              stream,
              connect,
              log,
              cleanup.add(
                  new DiskLimit(
                      folder.path(), diskLimit, connect, Admin.create(servers.kafkaClient()))),
              terminal);
      RunMonitor.End end = monitor.watch(cleanup);
      removed = end == RunMonitor.End.REMOVED;
      if (end != RunMonitor.End.INTERRUPTED) {
        terminal.say("Stream " + monitor.stream() + " was " + (removed ? "removed." : "cut over."));
      }
      return Lockstep.YES;
    }
  }

  private long diskLimit() {
    Matcher size = Pattern.compile("(?i)(\\d{1,6})\\s*([MGT])B?").matcher(mostDisk.strip());
    long bytes =
        size.matches()
            ? Long.parseLong(size.group(1))
                * (long) Math.pow(1000, 2 + "MGT".indexOf(size.group(2).toUpperCase(Locale.ROOT)))
            : 0;
    if (bytes == 0) {
      throw new CommandException("Give --max-disk a size such as 500MB, 20GB or 1TB.");
    }
    return bytes;
  }

  private String metricsAddress() {
    if (metrics == null) {
      return "127.0.0.1:"
          + (ChildProcess.isFree(USUAL_METRICS_PORT)
              ? USUAL_METRICS_PORT
              : ChildProcess.freePort());
    } else if (!metrics.matches("([\\w.-]+:|\\[.+]:)?[1-9]\\d{0,4}")) {
      throw new CommandException("Give --metrics a port, or an address such as 0.0.0.0:9404.");
    }
    return metrics.contains(":") ? metrics : "127.0.0.1:" + metrics;
  }

  /**
   * Checks that the folder is for these databases, and returns its first stream. They may be given
   * the other way round, as after a cutover, and pg_upgrade may have changed their ids.
   */
  private String claim(DataFolder folder, List<String> ids) throws IOException, SQLException {
    String stream =
        folder.isNew() && given != null ? StreamOptions.requireValid(given) : folder.stream();
    if (given != null && !ReverseNames.base(given).equals(ReverseNames.base(stream))) {
      throw new CommandException(
          folder.path()
              + " holds stream "
              + stream
              + ". Give that to --stream, or give --data another folder.");
    } else if (folder.isBetween(ids.get(1), ids.get(0))
        && !folder.isBetween(ids.get(0), ids.get(1))) {
      if (ReverseNames.between(databases.source(), databases.target()).isEmpty()) {
        throw new CommandException(
            folder.path()
                + " holds the stream in the other direction. Swap --source and --target, or give --data another folder.");
      }
      databases.swap();
    } else if (folder.isNew() || folder.isBetween(ids.get(0), ids.get(1)) || hasStream(stream)) {
      folder.save(stream, ids.get(0), ids.get(1));
    } else {
      throw new CommandException(
          folder.path()
              + " holds the stream between two other databases. Give --data another folder.");
    }
    return stream;
  }

  private boolean hasStream(String stream) throws SQLException {
    try (Connection target = databases.target().open()) {
      return Progress.read(target, stream).isPresent()
          && hasSlot(overrides.source(stream, databases.source()));
    }
  }

  private boolean hasSlot(ConnectorSpec source) throws SQLException {
    return !databases
        .source()
        .query(
            "SELECT 1 FROM pg_replication_slots WHERE slot_name = ? AND database = current_database()",
            source.get("slot.name"))
        .isEmpty();
  }

  private List<ConnectorSpec> choose(
      String stream, ConnectorSpec source, ConnectorSpec sink, DeployedStreams deployed)
      throws SQLException {
    ConnectorSpec kept =
        deployed.sinks(stream).stream()
            .filter(old -> old.name().equals(sink.name()))
            .findAny()
            .map(old -> overrides.onSink(sink.withThoseOf(old, KEPT_SINK_KEYS)))
            .orElse(sink);
    SchemaChoice choice =
        SchemaChoice.of(
            stream,
            source,
            kept,
            databases.source(),
            databases.target(),
            "${env:LOCKSTEP_SIGNING_KEY}",
            false);
    choice.notes().forEach(terminal::say);
    return List.of(choice.source(), choice.sink());
  }

  /** The connectors that a cutover has deployed, with the command's settings. */
  private List<ConnectorSpec> overridden(DeployedStreams deployed, String stream) {
    return Stream.concat(
            deployed
                .source(stream)
                .map(
                    source ->
                        source.withThoseOf(overrides.onSource(source), ReverseStream.SOURCE_KEYS))
                .stream(),
            deployed.sinks(stream).stream()
                .filter(sink -> sink.name().equals(stream + "-sink"))
                .map(
                    sink ->
                        sink.withThoseOf(
                            overrides.onSink(sink), ReverseStream.SINK_KEYS + "(?<!evolution)")))
        .toList();
  }

  /** Returns false if the filters have changed. A restart may have nobody to ask about that. */
  private boolean deploy(
      ConnectClient connect, DeployedStreams deployed, List<ConnectorSpec> connectors) {
    ConnectorSpec source = connectors.get(0);
    List<String> changes =
        deployed
            .source(source.get("topic.prefix"))
            .map(old -> ConfigChanges.lines(old, source, ConfigChanges.FILTERS))
            .orElse(List.of());
    if (!changes.isEmpty() && !yes) {
      terminal.say("This changes connector " + source + ":");
      changes.forEach(terminal::say);
      terminal.say("Nothing was changed. Repeat the settings that are to stay, or pass --yes.");
      return false;
    }
    ConnectorDeployer.deploy(connect, connectors);
    for (String connector : connect.connectors()) {
      connect.resume(connector);
      connect.restartFailed(connector);
    }
    return true;
  }

  private ConnectionInfo hidePassword(ConnectionInfo database, String variable) {
    if (database.password() == null) {
      return database;
    }
    secrets.put(variable, database.password());
    return database.as(database.user(), "${env:" + variable + "}");
  }

  /** Runs once the servers have stopped. */
  private void sayFarewell(DataFolder folder) {
    if (removed) {
      Disk.delete(folder.path());
    } else {
      terminal.say(
          "The stream's replication slot keeps WAL on its source until you run this again, and can fill the disk there. To stop for good, run lockstep remove --data "
              + folder.path());
    }
  }
}
