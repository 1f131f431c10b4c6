package io.lockstep.cli.check;

import static java.util.Objects.requireNonNull;
import static java.util.stream.Collectors.toMap;

import io.lockstep.cli.deploy.DeployedStreams;
import io.lockstep.cli.terminal.CommandException;
import io.lockstep.embedded.ConnectorSpec;
import io.lockstep.protocol.ControlMessage;
import io.lockstep.protocol.speculation.SpeculativeMessage;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Properties;
import java.util.TreeMap;
import java.util.concurrent.ExecutionException;
import java.util.stream.Stream;
import org.apache.kafka.clients.admin.Admin;
import org.apache.kafka.clients.admin.Config;
import org.apache.kafka.clients.admin.ConfigEntry;
import org.apache.kafka.clients.admin.CreateTopicsOptions;
import org.apache.kafka.clients.admin.NewTopic;
import org.apache.kafka.common.KafkaFuture;
import org.apache.kafka.common.config.ConfigResource;
import org.apache.kafka.common.errors.AuthorizationException;
import org.jspecify.annotations.Nullable;

/** Finds the settings of brokers and topics that would stop a stream or lose its records. */
public final class KafkaFindings {
  private static final String LARGEST = "producer.override.max.request.size";

  private final Admin admin;
  private final ConnectorSpec source;
  private final List<Finding> findings = new ArrayList<>();

  private KafkaFindings(Admin admin, ConnectorSpec source) {
    this.admin = admin;
    this.source = source;
  }

  public static List<Finding> of(Properties client, ConnectorSpec source)
      throws InterruptedException {
    try (Admin admin = KafkaClient.open(client)) {
      return new KafkaFindings(admin, source).find();
    } catch (ExecutionException e) {
      Throwable cause = requireNonNull(e.getCause());
      throw new CommandException(
          "Cannot use Kafka at %s: %s%s%nCheck --kafka and --kafka-config: the address, security.protocol, the credentials and the truststore."
              .formatted(
                  client.get("bootstrap.servers"),
                  cause.getMessage(),
                  cause.getCause() == null ? "" : ": " + cause.getCause().getMessage()),
          e);
    }
  }

  private List<Finding> find() throws ExecutionException, InterruptedException {
    String prefix =
        source.get("topic.prefix")
            + (DeployedStreams.hasForeignTopics(source) ? ControlMessage.TOPIC_SUFFIX : ".");
    List<ConfigResource> topics =
        admin.listTopics().names().get().stream()
            .filter(
                name -> name.startsWith(prefix) && !name.endsWith(SpeculativeMessage.TOPIC_SUFFIX))
            .sorted()
            .map(name -> new ConfigResource(ConfigResource.Type.TOPIC, name))
            .toList();
    Map<ConfigResource, KafkaFuture<Config>> configs = admin.describeConfigs(topics).values();
    for (ConfigResource topic : topics) {
      String subject = "Topic " + topic.name() + "'s ";
      Map<String, String> settings = settings(requireNonNull(configs.get(topic)), subject);
      settings.forEach(
          (key, value) ->
              PlatformFindings.judge("Kafka", subject + key, key, value).ifPresent(findings::add));
      checkSize(subject, "max.message.bytes", settings);
    }
    ConfigResource broker =
        new ConfigResource(
            ConfigResource.Type.BROKER,
            admin.describeCluster().nodes().get().iterator().next().idString());
    Map<String, String> brokers =
        settings(
            requireNonNull(admin.describeConfigs(List.of(broker)).values().get(broker)),
            "The brokers' ");
    checkSize("The brokers' ", "socket.request.max.bytes", brokers);
    if (topics.isEmpty()) {
      checkNewTopics(brokers);
    }
    return findings;
  }

  private Map<String, String> settings(KafkaFuture<Config> described, String subject)
      throws ExecutionException, InterruptedException {
    try {
      return new TreeMap<>(
          described.get().entries().stream()
              .filter(entry -> entry.value() != null)
              .collect(toMap(ConfigEntry::name, ConfigEntry::value)));
    } catch (ExecutionException e) {
      if (!(e.getCause() instanceof AuthorizationException)) {
        throw e;
      }
      findings.add(
          Finding.warning(
              "Kafka",
              subject + "settings were not checked. That needs the ACL DescribeConfigs.",
              ""));
      return Map.of();
    }
  }

  private void checkSize(String subject, String limit, Map<String, String> settings) {
    String allowed = settings.get(limit);
    if (allowed != null
        && source.get(LARGEST).matches("\\d{1,18}")
        && Long.parseLong(allowed) < Long.parseLong(source.get(LARGEST))) {
      findings.add(
          Finding.warning(
              "Kafka",
              "%s%s is %s, and the source connector's %s is %s. A row between the two would stop the stream. Raise the first, or lower the second."
                  .formatted(subject, limit, allowed, LARGEST, source.get(LARGEST)),
              ""));
    }
  }

  private void checkNewTopics(Map<String, String> brokers) throws InterruptedException {
    String group = "topic.creation.default.";
    Map<String, String> wanted = new HashMap<>();
    source.config().keySet().stream()
        .filter(key -> key.startsWith(group))
        .forEach(key -> wanted.put(key.substring(group.length()), source.get(key)));
    if (!wanted.containsKey("retention.ms")) {
      Stream.of(Map.entry("ms", 1L), Map.entry("minutes", 60_000L), Map.entry("hours", 3_600_000L))
          .flatMap(
              unit ->
                  Stream.ofNullable(brokers.get("log.retention." + unit.getKey()))
                      .map(value -> Long.toString(Long.parseLong(value) * unit.getValue())))
          .findFirst()
          .flatMap(
              millis ->
                  PlatformFindings.judge(
                      "Kafka", "The brokers' default retention.ms", "retention.ms", millis))
          .ifPresent(findings::add);
    }
    if (!wanted.containsKey("max.message.bytes")) {
      checkSize("The brokers' ", "message.max.bytes", brokers);
    }
    NewTopic topic =
        new NewTopic(
            source.get("topic.prefix") + ControlMessage.TOPIC_SUFFIX,
            count(wanted.remove("partitions")),
            count(wanted.remove("replication.factor")).map(Integer::shortValue));
    try {
      // A managed service enforces its limits with a policy, which only a request shows.
      admin
          .createTopics(
              List.of(topic.configs(wanted)), new CreateTopicsOptions().validateOnly(true))
          .all()
          .get();
    } catch (ExecutionException e) {
      String refusal =
          "The brokers would refuse topic "
              + topic.name()
              + ": "
              + requireNonNull(e.getCause()).getMessage();
      findings.add(
          e.getCause() instanceof AuthorizationException
              ? Finding.warning(
                  "Kafka",
                  refusal
                      + " Unless the source connector's principal has the ACL Create, make the topics in advance.",
                  "")
              : Finding.problem(
                  "Kafka",
                  refusal + " Change the source connector's " + group + "* with --source-set.",
                  ""));
    }
  }

  private static Optional<Integer> count(@Nullable String setting) {
    return Optional.ofNullable(setting)
        .filter(text -> text.matches("[1-9]\\d{0,3}"))
        .map(Integer::valueOf);
  }
}
