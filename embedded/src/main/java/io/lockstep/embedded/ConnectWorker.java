package io.lockstep.embedded;

import static java.util.Objects.requireNonNull;

import java.net.URI;
import java.nio.file.Path;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import org.jspecify.annotations.Nullable;

/**
 * An unmodified distributed Connect worker, with the default converters. Only its plugin path has
 * our code.
 */
public final class ConnectWorker implements AutoCloseable {
  /**
   * How to start a worker. Workers with the same group form a cluster.
   *
   * @param settings worker settings that replace the usual ones
   */
  public record Options(
      String group,
      Path plugins,
      List<String> jvm,
      Map<String, String> settings,
      Map<String, String> environment) {}

  private final Path folder;
  private final Options options;
  private final String id;
  private final String url;
  private final Path config;
  private final ConnectClient client;
  private @Nullable ChildProcess worker;

  private ConnectWorker(Path folder, Options options, String id, String url, Path config) {
    this.folder = folder;
    this.options = options;
    this.id = id;
    this.url = url;
    this.config = config;
    this.client = new ConnectClient(URI.create(url));
  }

  /**
   * Starts the worker. {@code credentials} are the {@code user:password} that its REST API asks
   * for, or nothing.
   */
  public static ConnectWorker start(
      Path folder, String kafka, Options options, String credentials) {
    String id = "127.0.0.1:" + ChildProcess.freePort();
    String url = "http://" + (credentials.isEmpty() ? "" : credentials + "@") + id;
    Map<String, String> settings =
        new HashMap<>(
            Map.ofEntries(
                Map.entry("bootstrap.servers", kafka),
                Map.entry("group.id", options.group()),
                Map.entry("listeners", "http://" + id),
                Map.entry("plugin.path", options.plugins().toString()),
                Map.entry("plugin.discovery", "service_load"),
                Map.entry("key.converter", "org.apache.kafka.connect.json.JsonConverter"),
                Map.entry("value.converter", "org.apache.kafka.connect.json.JsonConverter"),
                Map.entry("offset.flush.interval.ms", "5000"),
                Map.entry("offset.storage.partitions", "1"),
                Map.entry("status.storage.partitions", "1"),
                Map.entry("scheduled.rebalance.max.delay.ms", "0"),
                Map.entry("session.timeout.ms", "6000"),
                Map.entry("heartbeat.interval.ms", "1000"),
                Map.entry("consumer.session.timeout.ms", "6000"),
                Map.entry("consumer.heartbeat.interval.ms", "1000")));
    for (String store : List.of("config", "offset", "status")) {
      settings.put(store + ".storage.topic", options.group() + "-" + store);
      settings.put(store + ".storage.replication.factor", "-1");
    }
    settings.putAll(options.settings());
    ConnectWorker started =
        new ConnectWorker(
            folder,
            options,
            id,
            url,
            Disk.writeProperties(folder.resolve("connect.properties"), settings));
    started.restart();
    return started;
  }

  private ChildProcess launch() {
    ChildProcess child =
        ChildProcess.java(
            "Connect",
            options.jvm(),
            List.of("org.apache.kafka.connect.cli.ConnectDistributed", config.toString()),
            options.environment(),
            log());
    child.awaitReady(client::isReady);
    return child;
  }

  /** How a task's status names this worker. */
  public String id() {
    return id;
  }

  /** Its REST API, with any credentials. */
  public String url() {
    return url;
  }

  public Path log() {
    return folder.resolve("connect.log");
  }

  public ConnectClient client() {
    return client;
  }

  public ChildProcess process() {
    return requireNonNull(worker);
  }

  /** Starts the worker again, after its process has ended. */
  public void restart() {
    worker = launch();
  }

  @Override
  public void close() {
    process().stop("TERM");
  }
}
