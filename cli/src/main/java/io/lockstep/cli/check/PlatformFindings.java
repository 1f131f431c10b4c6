package io.lockstep.cli.check;

import static java.util.Objects.requireNonNull;
import static java.util.Objects.requireNonNullElse;

import io.lockstep.cli.deploy.ConnectorDeployer;
import io.lockstep.cli.terminal.CommandException;
import io.lockstep.embedded.ConnectClient;
import io.lockstep.embedded.ConnectorSpec;
import io.lockstep.protocol.speculation.SpeculativeMessage;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import java.util.Properties;
import java.util.concurrent.ExecutionException;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import java.util.stream.Stream;
import org.apache.kafka.clients.admin.Admin;
import org.apache.kafka.clients.admin.ConfigEntry;
import org.apache.kafka.common.config.ConfigResource;
import org.jspecify.annotations.Nullable;

/** Finds the Connect and Kafka settings that would stop a stream or lose its records. */
public final class PlatformFindings {
  private static final Duration LEAST_RETENTION = Duration.ofDays(1);
  private static final int TIMEOUT_MILLIS = 15_000;

  private PlatformFindings() {}

  /** Checks the worker's plugins, both configs, and the source's topic.creation settings. */
  public static List<Finding> ofConnect(
      ConnectClient connect, ConnectorSpec source, ConnectorSpec sink) {
    List<Finding> findings = new ArrayList<>();
    ConnectorDeployer.problems(connect, List.of(source, sink))
        .forEach(problem -> findings.add(Finding.problem("Connect", problem, "")));
    Pattern creation = Pattern.compile("topic\\.creation\\.(?!speculation\\.)[^.]+\\.(.*)");
    source
        .config()
        .forEach(
            (key, value) -> {
              Matcher setting = creation.matcher(key);
              if (setting.matches()) {
                judge("Connect", "The source connector's " + key, setting.group(1), value)
                    .ifPresent(findings::add);
              }
            });
    return findings;
  }

  /** Checks retention and compaction of the stream's topics, or else the brokers' retention. */
  public static List<Finding> ofKafka(Properties client, ConnectorSpec source)
      throws InterruptedException {
    client.putIfAbsent("default.api.timeout.ms", TIMEOUT_MILLIS);
    client.putIfAbsent("request.timeout.ms", TIMEOUT_MILLIS);
    try (Admin admin = Admin.create(client)) {
      List<ConfigResource> topics =
          admin.listTopics().names().get().stream()
              .filter(name -> name.startsWith(source.config().get("topic.prefix") + "."))
              .filter(name -> !name.endsWith(SpeculativeMessage.TOPIC_SUFFIX))
              .sorted()
              .map(name -> new ConfigResource(ConfigResource.Type.TOPIC, name))
              .toList();
      List<Finding> findings = new ArrayList<>();
      Map<ConfigResource, org.apache.kafka.clients.admin.Config> configs =
          admin.describeConfigs(topics).all().get();
      for (ConfigResource topic : topics) {
        requireNonNull(configs.get(topic))
            .entries()
            .forEach(
                entry ->
                    judge(
                            "Kafka",
                            "Topic " + topic.name() + "'s " + entry.name(),
                            entry.name(),
                            entry.value())
                        .ifPresent(findings::add));
      }
      if (topics.isEmpty() && !source.config().containsKey("topic.creation.default.retention.ms")) {
        ConfigResource broker =
            new ConfigResource(
                ConfigResource.Type.BROKER,
                admin.describeCluster().nodes().get().iterator().next().idString());
        org.apache.kafka.clients.admin.Config defaults =
            requireNonNull(admin.describeConfigs(List.of(broker)).all().get().get(broker));
        Stream.of(
                Map.entry("ms", 1L), Map.entry("minutes", 60_000L), Map.entry("hours", 3_600_000L))
            .flatMap(
                unit ->
                    Stream.ofNullable(defaults.get("log.retention." + unit.getKey()))
                        .map(ConfigEntry::value)
                        .filter(Objects::nonNull)
                        .map(value -> Long.toString(Long.parseLong(value) * unit.getValue())))
            .findFirst()
            .flatMap(
                millis ->
                    judge("Kafka", "The brokers' default retention.ms", "retention.ms", millis))
            .ifPresent(findings::add);
      }
      return findings;
    } catch (ExecutionException e) {
      throw new CommandException(
          "Cannot use Kafka at "
              + client.get("bootstrap.servers")
              + ": "
              + requireNonNull(e.getCause()).getMessage()
              + "\nCheck --kafka and --kafka-config.",
          e);
    }
  }

  private static Optional<Finding> judge(
      String where, String subject, String setting, @Nullable String given) {
    String value = requireNonNullElse(given, "").strip();
    String stated = subject + " is " + value;
    return Optional.ofNullable(
        switch (setting) {
          case "cleanup.policy" ->
              value.contains("compact")
                  ? Finding.problem(
                      where,
                      stated
                          + ", and compaction removes records from transactions. Set it to delete.",
                      "")
                  : null;
          case "retention.ms" ->
              value.matches("\\d{1,18}") && Long.parseLong(value) < LEAST_RETENTION.toMillis()
                  ? Finding.warning(
                      where,
                      stated
                          + ", so a sink that is down for longer needs a new load. Raise it to a day or more.",
                      "")
                  : null;
          case "retention.bytes" ->
              value.matches("\\d+")
                  ? Finding.warning(
                      where,
                      stated
                          + ", so a large transaction or a load can expire before it is applied. Set it to -1.",
                      "")
                  : null;
          default -> null;
        });
  }
}
