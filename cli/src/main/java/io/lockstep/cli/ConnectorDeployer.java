package io.lockstep.cli;

import static java.util.stream.Collectors.joining;

import io.lockstep.embedded.ConnectClient;
import io.lockstep.embedded.ConnectorSpec;
import java.time.Duration;
import java.util.List;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.locks.LockSupport;
import java.util.stream.Stream;

/** Starts and stops connectors over Connect's REST API. */
final class ConnectorDeployer {
  /** How long a connector may take to start or to stop. */
  static final Duration PATIENCE = Duration.ofMinutes(1);

  private ConnectorDeployer() {}

  /** Deploys connectors, once all of them have passed validation. */
  static void deploy(ConnectClient connect, List<ConnectorSpec> connectors) {
    List<String> plugins = connect.plugins();
    String problems =
        connectors.stream()
            .flatMap(
                connector ->
                    plugins.contains(connector.config().get("connector.class"))
                        ? connect.validate(connector).entrySet().stream()
                            .map(problem -> "\n  " + problem.getKey() + ": " + problem.getValue())
                        : Stream.of(
                            "\n  The worker lacks "
                                + connector.config().get("connector.class")
                                + ". Unzip its archive into plugin.path, and restart the worker."))
            .collect(joining());
    if (!problems.isEmpty()) {
      throw new IllegalStateException("Cannot replicate yet:" + problems);
    }
    connectors.forEach(connect::deploy);
  }

  /**
   * Makes a connector run with its stored config, with no failure from before left in its status.
   */
  static void restart(ConnectClient connect, ConnectorSpec connector) {
    if (connect.status(connector.name()).hasFailed()) {
      stop(connect, connector);
    }
    connect.resume(connector.name());
    await(connect, connector, "RUNNING", "FAILED");
    requireHealthy(connect, List.of(connector));
  }

  static void stop(ConnectClient connect, ConnectorSpec connector) {
    connect.stop(connector.name());
    await(connect, connector, "STOPPED");
  }

  private static void await(ConnectClient connect, ConnectorSpec connector, String... states) {
    long deadline = System.nanoTime() + PATIENCE.toNanos();
    while (!List.of(states).contains(connect.status(connector.name()).state())) {
      if (System.nanoTime() - deadline > 0) {
        throw new IllegalStateException(
            connector
                + " is not "
                + states[0]
                + " after "
                + PATIENCE.toSeconds()
                + " s. See the worker's log.");
      }
      LockSupport.parkNanos(TimeUnit.MILLISECONDS.toNanos(200));
    }
  }

  static void requireHealthy(ConnectClient connect, List<ConnectorSpec> connectors) {
    for (ConnectorSpec connector : connectors) {
      ConnectClient.Status status = connect.status(connector.name());
      if (status.hasFailed()) {
        throw new IllegalStateException(connector.name() + " stopped. " + status.error());
      }
    }
  }
}
