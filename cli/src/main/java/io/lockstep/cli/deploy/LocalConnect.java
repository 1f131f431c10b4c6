package io.lockstep.cli.deploy;

import static java.util.Objects.requireNonNull;

import io.lockstep.embedded.Cleanup;
import io.lockstep.embedded.ConnectWorker;
import io.lockstep.embedded.Disk;
import io.lockstep.embedded.EmbeddedKafka;
import io.lockstep.embedded.Installation;
import java.io.IOException;
import java.io.InputStream;
import java.io.UncheckedIOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.UUID;
import org.jspecify.annotations.Nullable;

/**
 * Kafka and one Connect worker in a folder, with both plugins installed. Other users of the machine
 * can reach their ports, so both ask for a password, which only the folder's owner can read.
 */
public record LocalConnect(ConnectWorker worker, Map<String, Object> kafkaClient) {
  private static final List<String> KAFKA_JVM = List.of("-Xmx512m", "-XX:+UseSerialGC");
  private static final List<String> CONNECT_JVM =
      List.of("-Xms512m", "-Xmx1g", "-XX:+UseParallelGC");

  /**
   * Starts them. A config can refer to one of the secrets as {@code ${env:NAME}}, which keeps it
   * off the disk.
   *
   * @param metrics the host and port on which the worker serves Prometheus, or null
   */
  public static LocalConnect start(
      Path folder,
      boolean durable,
      Map<String, String> secrets,
      @Nullable String metrics,
      Cleanup cleanup) {
    for (String part : List.of("kafka", "connect")) {
      Disk.restrict(folder.resolve(part));
    }
    String password = password(folder.resolve("connect/password"));
    EmbeddedKafka kafka =
        cleanup.add(EmbeddedKafka.start(folder.resolve("kafka"), KAFKA_JVM, durable, password));
    Map<String, String> settings =
        new HashMap<>(
            Map.of(
                "config.providers",
                "env",
                "config.providers.env.class",
                "org.apache.kafka.common.config.provider.EnvVarConfigProvider",
                "config.providers.env.param.allowlist.pattern",
                "LOCKSTEP_(.*_PASSWORD|SIGNING_KEY)",
                "rest.extension.classes",
                RestAuthentication.class.getName(),
                RestAuthentication.SETTING,
                EmbeddedKafka.USER + ":" + password));
    for (String client : List.of("", "producer.", "consumer.", "admin.")) {
      EmbeddedKafka.clientSettings(password)
          .forEach((key, value) -> settings.put(client + key, value));
    }
    Path plugins = Installation.installPlugins(folder.resolve("plugins"));
    installAuthentication(plugins.resolve("rest-authentication"));
    List<String> jvm = new ArrayList<>(CONNECT_JVM);
    if (metrics != null) {
      jvm.add(
          "-javaagent:%s=%s:%s"
              .formatted(
                  Installation.resolve("embedded/target/exporter.jar"),
                  metrics,
                  Installation.resolve("docker/monitoring/exporter.yaml")));
    }
    Map<String, Object> client = new HashMap<>(EmbeddedKafka.clientSettings(password));
    client.put("bootstrap.servers", kafka.address());
    return new LocalConnect(
        cleanup.add(
            ConnectWorker.start(
                folder.resolve("connect"),
                kafka.address(),
                new ConnectWorker.Options("lockstep", plugins, jvm, settings, secrets),
                EmbeddedKafka.USER + ":" + password)),
        client);
  }

  private static String password(Path file) {
    if (!Files.exists(file) || Disk.read(file).isBlank()) {
      Disk.write(file, UUID.randomUUID().toString());
    }
    return Disk.read(file).strip();
  }

  private static void installAuthentication(Path plugin) {
    String name = RestAuthentication.class.getName();
    String file = name.replace('.', '/') + ".class";
    Disk.write(
        plugin.resolve("META-INF/services/org.apache.kafka.connect.rest.ConnectRestExtension"),
        name);
    try (InputStream code = requireNonNull(LocalConnect.class.getResourceAsStream("/" + file))) {
      Files.createDirectories(requireNonNull(plugin.resolve(file).getParent()));
      Files.copy(code, plugin.resolve(file));
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
  }
}
