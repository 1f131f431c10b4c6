package io.lockstep.cli;

import static java.util.Objects.requireNonNullElse;

import io.lockstep.cli.deploy.ConfigChanges;
import io.lockstep.cli.deploy.ConnectorDeployer;
import io.lockstep.cli.deploy.DataFolder;
import io.lockstep.cli.deploy.LocalConnect;
import io.lockstep.cli.deploy.SchemaChoice;
import io.lockstep.cli.deploy.SourceWarnings;
import io.lockstep.cli.status.ProgressLine;
import io.lockstep.cli.terminal.Terminal;
import io.lockstep.embedded.Cleanup;
import io.lockstep.embedded.ConnectWorker;
import io.lockstep.embedded.ConnectorSpec;
import io.lockstep.embedded.Disk;
import io.lockstep.postgres.jdbc.ConnectionInfo;
import io.lockstep.postgres.state.Progress;
import io.lockstep.postgres.state.SchemaMigrator;
import io.lockstep.postgres.state.Status;
import io.lockstep.source.config.SourceConfig;
import io.lockstep.source.config.SourceConfigValidator;
import java.io.IOException;
import java.nio.file.Path;
import java.sql.Connection;
import java.sql.SQLException;
import java.time.Duration;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.Callable;
import picocli.CommandLine;

@CommandLine.Command(
    name = "run",
    description =
        "Replicate one database to another, with Kafka and Connect kept in a local folder. Ctrl-C stops; the same command carries on.")
final class RunCommand implements Callable<Integer> {
  private static final Duration TICK = Duration.ofMillis(500);
  private static final Duration LOOK = Duration.ofSeconds(2);

  /** Connect shows a task's old failure for a moment after it was told to restart. */
  private static final Duration GRACE = Duration.ofSeconds(5);

  @CommandLine.Mixin DatabaseOptions databases = new DatabaseOptions();
  @CommandLine.Mixin Overrides overrides = new Overrides();

  @CommandLine.Option(
      names = "--data",
      paramLabel = "FOLDER",
      description = "Where Kafka and Connect keep their state. Default: ${DEFAULT-VALUE}.")
  Path data = Path.of("lockstep-data");

  @CommandLine.Option(
      names = {"-y", "--yes"},
      description =
          "Do not ask before changing the filters or masks, or giving tables a replica identity.")
  boolean yes;

  private final Terminal terminal = new Terminal(System.out);

  @Override
  public Integer call() throws IOException, SQLException, InterruptedException {
    ConnectionInfo source = databases.source();
    ConnectionInfo target = databases.target();
    List<String> ids = databases.requireDistinct();
    try (Cleanup cleanup = Cleanup.atExit()) {
      DataFolder folder = cleanup.add(DataFolder.open(data));
      String stream = folder.stream(ids.get(0), ids.get(1));
      Map<String, String> secrets = new HashMap<>();
      secrets.put("LOCKSTEP_SIGNING_KEY", folder.signingKey());
      SchemaChoice choice =
          SchemaChoice.of(
              stream,
              packedIfPossible(
                  overrides.source(
                      stream, hidePassword(source, "LOCKSTEP_SOURCE_PASSWORD", secrets))),
              overrides.sink(stream, hidePassword(target, "LOCKSTEP_TARGET_PASSWORD", secrets)),
              source,
              target,
              "${env:LOCKSTEP_SIGNING_KEY}",
              false);
      choice.notes().forEach(terminal::say);
      ConnectorSpec capture = choice.source();
      ConnectorSpec apply = choice.sink();
      if (!yes && !SourceWarnings.mayPublish(source, capture, terminal)) {
        return Lockstep.NO;
      }
      cleanup.atEnd(
          () ->
              SourceWarnings.slotCleanupAdvice(source, capture)
                  .ifPresent(text -> terminal.say(text + "\nThen delete " + folder.path() + ".")));
      terminal.say("Starting Kafka and Connect in " + folder.path() + "...");
      ConnectWorker worker = LocalConnect.start(folder.path(), true, secrets, cleanup);

      Path url = Disk.write(folder.path().resolve("connect.url"), worker.url() + "\n");
      Map<String, List<String>> changes = new HashMap<>();
      for (ConnectorSpec deployed : worker.client().deployed()) {
        changes.put(
            deployed.name(),
            ConfigChanges.lines(
                deployed,
                deployed.name().equals(capture.name()) ? capture : deployed,
                ConfigChanges.FILTERS));
      }
      if (!ConfigChanges.confirm(changes, yes, terminal)) {
        return Lockstep.NO;
      }
      List<ConnectorSpec> connectors = List.of(capture, apply);
      ConnectorDeployer.deploy(worker.client(), connectors);
      for (ConnectorSpec connector : connectors) {
        worker.client().resume(connector.name());
        worker.client().restartFailed(connector.name());
        // Stop it at exit, or the next "lockstep run" would first start it with old settings.
        cleanup.atEnd(() -> worker.client().stop(connector.name()));
      }
      cleanup.atEnd(() -> terminal.say("Stopping..."));
      terminal.say(
          "Replicating "
              + source
              + " to "
              + target
              + " as stream "
              + stream
              + ". Connect's URL, with its password, is in "
              + url
              + ", and its log is "
              + worker.log()
              + ".");
      watch(
          target,
          stream,
          cleanup,
          () -> ConnectorDeployer.requireHealthy(worker.client(), connectors));
      return Lockstep.YES;
    }
  }

  /**
   * Chooses packed records, since no other consumer reads these topics, unless a setting asks for
   * Debezium's.
   */
  private ConnectorSpec packedIfPossible(ConnectorSpec source) {
    boolean keyed =
        !SourceConfigValidator.keyedOnly(source.config()).isEmpty()
            || overrides.sink.keySet().stream()
                .anyMatch(key -> key.strip().matches("transforms|value\\.converter"));
    return keyed || source.config().containsKey(SourceConfig.FORMAT)
        ? source
        : source.with(SourceConfig.FORMAT, "packed");
  }

  private static ConnectionInfo hidePassword(
      ConnectionInfo database, String variable, Map<String, String> secrets) {
    if (database.password() == null) {
      return database;
    }
    secrets.put(variable, database.password());
    return database.as(database.user(), "${env:" + variable + "}");
  }

  private void watch(ConnectionInfo target, String stream, Cleanup cleanup, Runnable healthCheck)
      throws InterruptedException {
    ProgressLine line = new ProgressLine();
    long trusted = System.nanoTime() + GRACE.toNanos();
    List<String> shown = List.of();
    long nextLook = trusted;
    while (!cleanup.isClosing()) {
      try (Connection connection = target.connect()) {
        for (; !cleanup.isClosing(); Thread.sleep(TICK.toMillis())) {
          if (isCutOver(
              connection, stream, System.nanoTime() - trusted >= 0 ? healthCheck : () -> {})) {
            terminal.say("Stream " + stream + " was cut over.");
            return;
          }
          if (System.nanoTime() - nextLook >= 0) {
            nextLook = System.nanoTime() + LOOK.toNanos();
            shown = showProblems(connection, stream, shown);
          }
          terminal.live(
              Progress.read(connection, stream)
                  .map(line::describe)
                  .orElse("waiting for the first records"));
        }
      } catch (SQLException e) {
        terminal.live(
            "waiting for the target: "
                + requireNonNullElse(e.getMessage(), "").lines().findFirst().orElse(""));
        Thread.sleep(TICK.toMillis());
      }
    }
  }

  /** Prints the problems that are new, and returns them all. */
  private List<String> showProblems(Connection target, String stream, List<String> shown)
      throws SQLException {
    Status status =
        SchemaMigrator.has(target, "status") ? Status.read(target, stream).orElse(null) : null;
    List<String> problems = new ArrayList<>(status == null ? List.of() : status.problems());
    if (status == null || status.state().equals("stopped")) {
      problems.addAll(Status.connectionLimits(target));
    }
    problems.stream().filter(problem -> !shown.contains(problem)).forEach(terminal::say);
    if (problems.isEmpty() && !shown.isEmpty()) {
      terminal.say("The target follows the source again.");
    }
    return problems;
  }

  /**
   * Checks health, then whether the stream is fenced. A fence fails the sink, which is no error.
   */
  private static boolean isCutOver(Connection target, String stream, Runnable healthCheck)
      throws SQLException {
    try {
      healthCheck.run();
    } catch (RuntimeException e) {
      if (!Status.isFenced(target, stream)) {
        throw e;
      }
    }
    return Status.isFenced(target, stream);
  }
}
