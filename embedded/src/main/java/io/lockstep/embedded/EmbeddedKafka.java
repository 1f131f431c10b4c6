package io.lockstep.embedded;

import static java.util.Objects.requireNonNull;

import java.io.IOException;
import java.net.InetAddress;
import java.net.Socket;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.UUID;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;

/** One Kafka node in KRaft mode. It keeps its topics in its folder from one start to the next. */
public final class EmbeddedKafka implements AutoCloseable {
  public static final String USER = "lockstep";

  private final Path folder;
  private final List<String> jvmOptions;
  private final Path config;
  private final int port;
  private @Nullable ChildProcess broker;

  private EmbeddedKafka(Path folder, List<String> jvmOptions, int port) {
    this.folder = folder;
    this.jvmOptions = jvmOptions;
    this.config = folder.resolve("server.properties");
    this.port = port;
  }

  /**
   * Starts the node. A {@code durable} one syncs each write, since no replica would survive a power
   * cut, and lets no record expire. Given a password, both its ports ask for that.
   */
  public static EmbeddedKafka start(
      Path folder, List<String> jvmOptions, boolean durable, @Nullable String password) {
    return start(folder, jvmOptions, durable, password, unchanged -> {});
  }

  /** {@code tuning} may change the node's settings before it starts. */
  public static EmbeddedKafka start(
      Path folder,
      List<String> jvmOptions,
      boolean durable,
      @Nullable String password,
      Consumer<Map<String, String>> tuning) {
    EmbeddedKafka kafka = new EmbeddedKafka(folder, jvmOptions, ChildProcess.freePort());
    String controller = "127.0.0.1:" + ChildProcess.freePort();
    Map<String, String> settings =
        new HashMap<>(
            Map.ofEntries(
                Map.entry("process.roles", "broker,controller"),
                Map.entry("node.id", "1"),
                Map.entry("controller.quorum.voters", "1@" + controller),
                Map.entry("controller.listener.names", "CONTROLLER"),
                Map.entry(
                    "listeners", "PLAINTEXT://" + kafka.address() + ",CONTROLLER://" + controller),
                Map.entry("advertised.listeners", "PLAINTEXT://" + kafka.address()),
                Map.entry("log.dirs", folder.resolve("data").toString()),
                Map.entry(
                    "log.flush.interval.messages", Long.toString(durable ? 1 : Long.MAX_VALUE)),
                Map.entry("num.partitions", "4"),
                Map.entry("offsets.topic.num.partitions", "1"),
                Map.entry("offsets.topic.replication.factor", "1"),
                Map.entry("transaction.state.log.num.partitions", "1"),
                Map.entry("transaction.state.log.replication.factor", "1"),
                Map.entry("transaction.state.log.min.isr", "1"),
                Map.entry("group.initial.rebalance.delay.ms", "0"),
                Map.entry("group.min.session.timeout.ms", "1000"),
                Map.entry("broker.heartbeat.interval.ms", "500"),
                Map.entry("broker.session.timeout.ms", "6000"),
                Map.entry("log.cleaner.dedupe.buffer.size", "8388608"),
                Map.entry("log.index.size.max.bytes", "4194304")));
    if (durable) {
      // Its owner deletes the records that have been applied, and no others may go.
      settings.putAll(
          Map.of(
              "log.retention.ms",
              "-1",
              "log.segment.bytes",
              "67108864",
              "log.retention.check.interval.ms",
              "5000",
              "log.segment.delete.delay.ms",
              "1000",
              "log.initial.task.delay.ms",
              "1000"));
    }
    if (password != null) {
      String login = login(password, " user_" + USER + "=\"" + password + "\"");
      settings.putAll(
          Map.of(
              "listener.security.protocol.map",
                  "PLAINTEXT:SASL_PLAINTEXT,CONTROLLER:SASL_PLAINTEXT",
              "inter.broker.listener.name", "PLAINTEXT",
              "sasl.enabled.mechanisms", "PLAIN",
              "sasl.mechanism.inter.broker.protocol", "PLAIN",
              "sasl.mechanism.controller.protocol", "PLAIN",
              "listener.name.plaintext.plain.sasl.jaas.config", login,
              "listener.name.controller.plain.sasl.jaas.config", login));
    }
    tuning.accept(settings);
    Path config = Disk.writeProperties(kafka.config, settings);
    if (!Files.exists(folder.resolve("data/meta.properties"))) {
      String clusterId = "L" + UUID.randomUUID().toString().replace("-", "").substring(0, 20) + "A";
      ChildProcess.java(
              "Kafka's storage tool",
              List.of("-XX:TieredStopAtLevel=1"),
              List.of(
                  "kafka.tools.StorageTool", "format", "-t", clusterId, "-c", config.toString()),
              Map.of(),
              folder.resolve("kafka.log"))
          .awaitSuccess();
    }
    kafka.restart();
    return kafka;
  }

  /** What a client needs for a node that has a password. */
  public static Map<String, String> clientSettings(String password) {
    return Map.of(
        "security.protocol",
        "SASL_PLAINTEXT",
        "sasl.mechanism",
        "PLAIN",
        "sasl.jaas.config",
        login(password, ""));
  }

  private static String login(String password, String users) {
    return "org.apache.kafka.common.security.plain.PlainLoginModule required username=\""
        + USER
        + "\" password=\""
        + password
        + "\""
        + users
        + ";";
  }

  private ChildProcess launch() {
    ChildProcess child =
        ChildProcess.java(
            "Kafka",
            jvmOptions,
            List.of("kafka.Kafka", config.toString()),
            Map.of(),
            folder.resolve("kafka.log"));
    child.awaitReady(this::listens);
    return child;
  }

  private boolean listens() {
    try (Socket socket = new Socket(InetAddress.getLoopbackAddress(), port)) {
      return socket.isConnected();
    } catch (IOException e) {
      return false;
    }
  }

  public String address() {
    return "127.0.0.1:" + port;
  }

  public ChildProcess process() {
    return requireNonNull(broker);
  }

  /** Starts the node again, after its process has ended. */
  public void restart() {
    broker = launch();
  }

  @Override
  public void close() {
    process().stop("TERM");
  }
}
