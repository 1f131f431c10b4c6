package io.lockstep.cli.deploy;

import static java.util.Objects.requireNonNullElse;

import com.fasterxml.jackson.core.JacksonException;
import com.fasterxml.jackson.jr.ob.JSON;
import io.lockstep.cli.terminal.CommandException;
import io.lockstep.cli.terminal.UserFile;
import io.lockstep.embedded.ConnectClient;
import io.lockstep.embedded.ConnectorSpec;
import io.lockstep.source.config.DebeziumHandOver;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.concurrent.locks.LockSupport;

/**
 * Puts Lockstep's source connector in the place of Debezium's, or the other way round. Only the
 * config changes: the name stays, and with it the offsets from which each goes on.
 */
public record HandOver(
    ConnectClient connect, DeployedStreams deployed, ConnectorSpec old, ConnectorSpec next) {
  /** How long a new task is watched for a failure at its start. */
  private static final Duration TRIAL = Duration.ofSeconds(3);

  /** The connector of that name, or else the one in that file. */
  public static ConnectorSpec find(String given, DeployedStreams deployed) {
    return deployed
        .named(given)
        .orElseGet(
            () -> {
              if (!Files.exists(Path.of(given))) {
                throw new CommandException(
                    "--from: %s is neither a connector nor a file. Connect has the sources %s."
                        .formatted(given, deployed.sources()));
              }
              return read(Path.of(given));
            });
  }

  /** Takes what POST /connectors does, or a config alone if that has the name. */
  private static ConnectorSpec read(Path file) {
    try {
      Map<String, Object> json =
          requireNonNullElse(JSON.std.mapFrom(UserFile.read("--from", file)), Map.of());
      Map<?, ?> config = json.get("config") instanceof Map<?, ?> inner ? inner : json;
      Object name = json.containsKey("name") ? json.get("name") : config.get("name");
      if (name == null || name.toString().isBlank()) {
        throw new CommandException("--from: " + file + " has no \"name\". Add the connector's.");
      }
      return ConnectorSpec.of(Map.of("name", name, "config", config));
    } catch (IOException e) {
      // The parser's message may quote a password.
      throw new CommandException(
          "--from: %s is not a JSON object%s. Give what GET /connectors/NAME answers."
              .formatted(
                  file,
                  e instanceof JacksonException json && json.getLocation() != null
                      ? " (see line " + json.getLocation().getLineNr() + ")"
                      : ""),
          e);
    }
  }

  public static ConnectorSpec successor(ConnectorSpec old, boolean toDebezium) {
    if (toDebezium
        ? !DeployedStreams.hasForeignTopics(old)
        : !old.get("connector.class").matches("(.*\\.)?Postgres(Connector)?")) {
      throw new CommandException(
          toDebezium
              ? old
                  + " is no source connector with topic.format=debezium, so Debezium's records would differ from its own."
              : old
                  + " is not Debezium's PostgreSQL connector."
                  + (DeployedStreams.hasForeignTopics(old)
                      ? " To go back to that, add --to-debezium."
                      : ""));
    }
    return new ConnectorSpec(
        old.name(),
        toDebezium
            ? DebeziumHandOver.toDebezium(old.config())
            : DebeziumHandOver.fromDebezium(old.config()));
  }

  /** Refuses if consumers would miss something or get a new snapshot. It changes nothing. */
  public void requirePossible() {
    List<String> problems = new ArrayList<>(ConnectorDeployer.problems(connect, List.of(next)));
    String stream = old.get("topic.prefix");
    ConnectorSpec running = deployed.named(old.name()).orElse(null);
    deployed
        .source(stream)
        .filter(other -> !other.name().equals(old.name()))
        .ifPresent(
            other ->
                problems.add(
                    "Connector %1$s writes these topics. Run this with --from %1$s."
                        .formatted(other)));
    if (running != null
        && !(running.get("topic.prefix").equals(stream)
            && running.get("slot.name").equals(old.get("slot.name")))) {
      problems.add(
          "Connector "
              + old
              + " is deployed with another topic.prefix or slot.name. Give --from its name, in place of the file.");
    }
    if (DeployedStreams.isDebezium(next)) {
      deployed
          .sinks(stream)
          .forEach(
              sink ->
                  problems.add(
                      "Sink %1$s needs Lockstep's source. Run lockstep remove --sink %1$s first."
                          .formatted(sink)));
      if (SchemaChoice.captures(old)) {
        problems.add(
            "Debezium would publish the schema log. Deploy the source with schema.capture=false first.");
      }
    }
    positionProblem(running != null).ifPresent(problems::add);
    if (!problems.isEmpty()) {
      throw new CommandException(
          "Nothing was changed. Mend this first, with --source-set for a setting:\n  "
              + String.join("\n  ", problems));
    }
  }

  private Optional<String> positionProblem(boolean isDeployed) {
    Map<?, ?> offset =
        isDeployed
            ? connect.offset(old.name(), Map.of("server", old.get("topic.prefix"))).orElse(null)
            : null;
    if (next.get("snapshot.mode").equalsIgnoreCase("always")) {
      return Optional.of("snapshot.mode=always would take a new snapshot. Set it to initial.");
    } else if (offset == null) {
      return next.get("snapshot.mode").equalsIgnoreCase("no_data")
          ? Optional.empty()
          : Optional.of(
              "Connect has no offset that shows the snapshot to have ended. Wait for it. Or, if it has and nothing else reads the slot, set snapshot.mode=no_data.");
    }
    if (Boolean.TRUE.equals(offset.get(DebeziumHandOver.RELOADING))) {
      return Optional.of(
          "A table's topic awaits a reload, which Debezium would not send. Wait for it; the worker's log says what it needs.");
    }
    return DebeziumHandOver.isInSnapshot(offset)
            || offset.keySet().stream()
                .anyMatch(key -> key.toString().startsWith("incremental_snapshot_"))
        ? Optional.of("Debezium is taking a snapshot. Wait until that has ended.")
        : Optional.empty();
  }

  /** Makes the change. If the new task fails at its start, the old config is put back. */
  public void run() {
    ConnectorSpec running = deployed.named(old.name()).orElse(null);
    try {
      if (running == null) {
        connect.deploy(next);
      } else {
        ConnectorDeployer.redeploy(connect, next);
      }
      ConnectorDeployer.restart(connect, next);
      LockSupport.parkNanos(TRIAL.toNanos());
      ConnectorDeployer.requireHealthy(connect, List.of(next));
    } catch (CommandException | ConnectClient.RefusedException e) {
      if (running == null) {
        throw e;
      }
      ConnectorDeployer.redeploy(connect, running);
      throw new CommandException(
          e.getMessage() + "\nConnector " + old + " has its former config again.", e);
    }
  }
}
