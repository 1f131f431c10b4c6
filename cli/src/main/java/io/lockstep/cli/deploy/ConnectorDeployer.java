package io.lockstep.cli.deploy;

import io.lockstep.cli.terminal.CommandException;
import io.lockstep.embedded.ConnectClient;
import io.lockstep.embedded.ConnectorSpec;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.locks.LockSupport;

/** Starts and stops connectors over Connect's REST API. */
public final class ConnectorDeployer {
  /** How long a connector may take to start or to stop. */
  public static final Duration TIMEOUT = Duration.ofMinutes(1);

  private ConnectorDeployer() {}

  /** Deploys connectors, once all of them have passed validation. */
  public static void deploy(ConnectClient connect, List<ConnectorSpec> connectors) {
    List<String> problems = problems(connect, connectors);
    if (!problems.isEmpty()) {
      throw new CommandException("Cannot replicate yet:\n  " + String.join("\n  ", problems));
    }
    connectors.forEach(connect::deploy);
  }

  /** What the worker finds wrong with these connectors: a plugin that it lacks, or a setting. */
  public static List<String> problems(ConnectClient connect, List<ConnectorSpec> connectors) {
    List<String> plugins = connect.plugins();
    List<String> problems = new ArrayList<>();
    for (ConnectorSpec connector : connectors) {
      String plugin = connector.config().get("connector.class");
      if (plugins.contains(plugin)) {
        connect.validate(connector).forEach((key, problem) -> problems.add(key + ": " + problem));
      } else {
        problems.add(
            "The worker lacks "
                + plugin
                + ". Unzip its archive into plugin.path on every worker, and restart them.");
      }
    }
    return problems;
  }

  /**
   * Makes a connector run with its stored config, with no failure from before left in its status.
   */
  public static void restart(ConnectClient connect, ConnectorSpec connector) {
    if (connect.status(connector.name()).hasFailed()) {
      stop(connect, connector);
    }
    connect.resume(connector.name());
    await(connect, connector, "RUNNING", "FAILED");
    requireHealthy(connect, List.of(connector));
  }

  /** Runs a deployed connector with another config. */
  public static void redeploy(ConnectClient connect, ConnectorSpec connector) {
    stop(connect, connector);
    connect.deploy(connector);
    restart(connect, connector);
  }

  /**
   * Deletes a connector, with a source's offsets, by which one of its name would look for the slot.
   */
  public static void delete(ConnectClient connect, ConnectorSpec connector) {
    stop(connect, connector);
    if (connector.config().containsKey("topic.prefix")) {
      connect.resetOffsets(connector.name());
    }
    connect.delete(connector.name());
  }

  public static void stop(ConnectClient connect, ConnectorSpec connector) {
    connect.stop(connector.name());
    await(connect, connector, "STOPPED");
  }

  private static void await(ConnectClient connect, ConnectorSpec connector, String... states) {
    long deadline = System.nanoTime() + TIMEOUT.toNanos();
    while (!List.of(states).contains(connect.status(connector.name()).state())) {
      if (System.nanoTime() - deadline > 0) {
        throw new CommandException(
            connector
                + " is not "
                + states[0]
                + " after "
                + TIMEOUT.toSeconds()
                + " s. See the worker's log.");
      }
      LockSupport.parkNanos(TimeUnit.MILLISECONDS.toNanos(200));
    }
  }

  public static void requireHealthy(ConnectClient connect, List<ConnectorSpec> connectors) {
    for (ConnectorSpec connector : connectors) {
      ConnectClient.Status status = connect.status(connector.name());
      if (status.hasFailed()) {
        throw new CommandException(connector.name() + " stopped. " + status.error());
      }
    }
  }
}
