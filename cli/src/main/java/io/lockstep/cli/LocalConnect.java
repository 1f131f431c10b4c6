package io.lockstep.cli;

import io.lockstep.embedded.Cleanup;
import io.lockstep.embedded.ConnectWorker;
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
}
