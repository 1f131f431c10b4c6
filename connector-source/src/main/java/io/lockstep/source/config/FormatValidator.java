package io.lockstep.source.config;

import io.debezium.config.Configuration;
import io.lockstep.protocol.ControlMessage;
import java.util.List;
import java.util.function.Predicate;
import java.util.regex.Pattern;
import java.util.regex.PatternSyntaxException;
import java.util.stream.Stream;

/**
 * Finds the transforms, converters and topic settings that do not go with a {@code topic.format}.
 */
final class FormatValidator {
  private static final String TRANSFORMS = "transforms";
  private static final String GROUP = "topic.creation.";

  /** The transforms that drop records, or leave no envelope. */
  private static final Pattern RESHAPING =
      Pattern.compile("(.*\\.)?(ExtractNewRecordState|EventRouter|ExtractField\\$Value|Filter)");

  private FormatValidator() {}

  static void check(Configuration settings, SourceConfig.Format format, ValidationResult problems) {
    if (format == SourceConfig.Format.DEBEZIUM) {
      checkForeignTopics(settings, problems);
    } else {
      checkTransforms(settings, format, problems);
    }
    String policy =
        GROUP
            + (format == SourceConfig.Format.DEBEZIUM ? groupOfControlTopic(settings) : "default")
            + ".cleanup.policy";
    String key = settings.hasKey(policy) ? policy : GROUP + "default.cleanup.policy";
    if (!settings.getString(key, "delete").strip().equalsIgnoreCase("delete")) {
      problems.add(
          key,
          "Compaction removes records from transactions. Set it to delete"
              + (format == SourceConfig.Format.DEBEZIUM
                  ? ", or put first a topic.creation group that has cleanup.policy=delete and includes .*\\.lockstep.*."
                  : "."));
    }
  }

  private static List<String> list(Configuration settings, String key) {
    return Stream.of(settings.getString(key, "").split(",", -1))
        .map(String::strip)
        .filter(item -> !item.isEmpty())
        .toList();
  }

  /** The first topic.creation group that takes the control topic, which is how Connect chooses. */
  private static String groupOfControlTopic(Configuration settings) {
    String topic = settings.getString("topic.prefix", "") + ControlMessage.TOPIC_SUFFIX;
    Predicate<String> names =
        key -> list(settings, key).stream().anyMatch(pattern -> matches(topic, pattern));
    return list(settings, GROUP + "groups").stream()
        .filter(
            group ->
                names.test(GROUP + group + ".include") && !names.test(GROUP + group + ".exclude"))
        .findFirst()
        .orElse("default");
  }

  private static boolean matches(String topic, String pattern) {
    try {
      return topic.matches(pattern);
    } catch (PatternSyntaxException e) {
      return false; // Connect reports it.
    }
  }

  private static void checkTransforms(
      Configuration settings, SourceConfig.Format format, ValidationResult problems) {
    for (String name : list(settings, TRANSFORMS)) {
      String prefix = TRANSFORMS + "." + name;
      boolean onlyTombstones =
          !settings.getBoolean(prefix + ".negate", false)
              && settings
                  .getString(
                      "predicates." + settings.getString(prefix + ".predicate", "") + ".type", "")
                  .endsWith("RecordIsTombstone");
      if (format == SourceConfig.Format.PACKED) {
        problems.add(
            TRANSFORMS,
            "Transforms would not see the rows in packed records. Remove "
                + name
                + ", or set topic.format=keyed or debezium.");
      } else if (RESHAPING.matcher(settings.getString(prefix + ".type", "").strip()).matches()
          && !onlyTombstones) {
        problems.add(
            TRANSFORMS,
            "The sink reads the table topics, and "
                + name
                + " would drop or reshape their records. Set topic.format=debezium, or remove it.");
      }
    }
  }

  private static void checkForeignTopics(Configuration settings, ValidationResult problems) {
    if (!settings.getString(SourceConfig.NODE, "").isBlank()) {
      problems.add(
          SourceConfig.NODE,
          "A writable node leaves out its peers' changes, which Debezium would write. Use topic.format=keyed or packed.");
    }
    if (settings.getString("value.converter", "").contains("CloudEvents")) {
      problems.add(
          "value.converter",
          "It takes only change events, and so cannot carry the sink's records. Use another converter.");
    }
    List<String> transforms = list(settings, TRANSFORMS);
    if (!transforms.isEmpty()
        && transforms.stream()
            .noneMatch(
                name ->
                    settings
                        .getString(TRANSFORMS + "." + name + ".type", "")
                        .endsWith("EventRouter"))) {
      Stream.of("key.converter", "value.converter")
          .filter(key -> settings.getString(key, "").strip().endsWith("ByteArrayConverter"))
          .forEach(
              key ->
                  problems.add(
                      key,
                      "Transforms need structs, which this converter cannot write. Use JsonConverter, or another that takes them."));
    }
    if (!settings.getString("heartbeat.action.query", "").isBlank()
        && settings.getString("heartbeat.interval.ms", "0").strip().equals("0")) {
      problems.add(
          "heartbeat.action.query",
          "It runs with each heartbeat, and there are none. Set heartbeat.interval.ms, or make this empty.");
    }
    List<String> channels = list(settings, "signal.enabled.channels");
    if (!List.of("source", "kafka").containsAll(channels)) {
      problems.add(
          "signal.enabled.channels",
          "Signals come only by table and by Kafka. Use source, kafka or both.");
    } else if (channels.contains("kafka")
        && settings.getString("signal.kafka.bootstrap.servers", "").isBlank()) {
      problems.add(
          "signal.enabled.channels",
          "The channel kafka needs signal.kafka.bootstrap.servers. Set that.");
    }
  }
}
