package io.lockstep.cli;

import static java.util.stream.Collectors.joining;

import io.lockstep.embedded.ConnectClient;
import io.lockstep.embedded.ConnectWorker;
import io.lockstep.embedded.Connector;
import io.lockstep.embedded.Home;
import io.lockstep.embedded.Kafka;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;

/** Kafka and one Connect worker in a folder, with both plugins installed. */
final class LocalConnect {
  private static final List<String> KAFKA_JVM = List.of("-Xmx512m", "-XX:+UseSerialGC");
  private static final List<String> CONNECT_JVM =
      List.of("-Xms512m", "-Xmx1g", "-XX:+UseParallelGC");

  private LocalConnect() {}

  /**
   * Starts them. A config can refer to one of the secrets as {@code ${env:NAME}}, which keeps it
   * off the disk.
   */
  static ConnectWorker start(
      Path folder, boolean durable, Map<String, String> secrets, Cleanup cleanup) {
    Kafka kafka = cleanup.add(new Kafka(folder.resolve("kafka"), KAFKA_JVM, durable));
    Map<String, String> settings =
        Map.of(
            "config.providers",
            "env",
            "config.providers.env.class",
            "org.apache.kafka.common.config.provider.EnvVarConfigProvider",
            "config.providers.env.param.allowlist.pattern",
            "LOCKSTEP_.*_PASSWORD");
    return cleanup.add(
        new ConnectWorker(
            folder.resolve("connect"),
            kafka.address(),
            new ConnectWorker.Options(
                "lockstep",
                Home.installPlugins(folder.resolve("plugins")),
                CONNECT_JVM,
                settings,
                secrets)));
  }

  /** Deploys connectors, once all of them have passed validation. */
  static void deploy(ConnectClient connect, List<Connector> connectors) {
    String problems =
        connectors.stream()
            .flatMap(
                connector ->
                    connect.validate(connector).entrySet().stream()
                        .map(problem -> "\n  " + problem.getKey() + ": " + problem.getValue()))
            .collect(joining());
    if (!problems.isEmpty()) {
      throw new IllegalStateException("Cannot replicate yet:" + problems);
    }
    connectors.forEach(connect::deploy);
  }

  static void requireHealthy(ConnectClient connect, List<Connector> connectors) {
    for (Connector connector : connectors) {
      ConnectClient.Status status = connect.status(connector.name());
      if (status.hasFailed()) {
        throw new IllegalStateException(connector.name() + " stopped. " + status.error());
      }
    }
  }
}
