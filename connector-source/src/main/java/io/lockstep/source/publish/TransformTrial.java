package io.lockstep.source.publish;

import static java.util.Objects.requireNonNullElse;

import io.lockstep.protocol.ControlMessage;
import io.lockstep.protocol.Stamp;
import io.lockstep.source.config.SourceConfig;
import io.lockstep.source.config.ValidationResult;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.stream.Stream;
import org.apache.kafka.common.Configurable;
import org.apache.kafka.connect.header.ConnectHeaders;
import org.apache.kafka.connect.source.SourceRecord;
import org.apache.kafka.connect.transforms.Transformation;

/**
 * Tries a connector's transforms on records like the sink's, which Connect passes through them
 * together with those of the foreign topics. They cannot make another record of one, but they can
 * drop it or fail.
 */
public final class TransformTrial {
  private static final String TRANSFORMS = "transforms";

  private final SourceConfig config;
  private final Map<String, String> settings;

  public TransformTrial(SourceConfig config, Map<String, String> settings) {
    this.config = config;
    this.settings = settings;
  }

  public void check(ValidationResult problems) {
    for (String item :
        config.hasForeignTopics()
            ? requireNonNullElse(settings.get(TRANSFORMS), "").split(",", -1)
            : new String[0]) {
      String name = item.strip();
      harm(TRANSFORMS + "." + name + ".")
          .ifPresent(
              harm ->
                  problems.add(
                      TRANSFORMS,
                      "Transform %s %s. Give it a predicate that leaves out the topics which match %s\\.lockstep.*, such as TopicNameMatches with negate=true."
                          .formatted(name, harm, config.prefix())));
    }
  }

  private Optional<String> harm(String prefix) {
    String condition = settings.get(prefix + "predicate");
    boolean negated = Boolean.parseBoolean(settings.getOrDefault(prefix + "negate", "").strip());
    try (Transformation<SourceRecord> transform = configured(prefix);
        org.apache.kafka.connect.transforms.predicates.Predicate<SourceRecord> predicate =
            condition == null || condition.isBlank()
                ? null
                : configured("predicates." + condition.strip() + ".")) {
      return samples().stream()
          .filter(record -> predicate == null || predicate.test(record) != negated)
          .flatMap(record -> harm(transform, record).stream())
          .findFirst();
    } catch (ReflectiveOperationException | RuntimeException | LinkageError e) {
      return Optional
          .empty(); // Connect reports a plugin that it lacks, or that has wrong settings.
    }
  }

  @SuppressWarnings("ReferenceEquality") // Only the very record is sure to be unchanged.
  private static Optional<String> harm(
      Transformation<SourceRecord> transform, SourceRecord record) {
    String before = record.toString();
    String what = " the sink's records in " + record.topic();
    try {
      SourceRecord after = transform.apply(record);
      return after == null
          ? Optional.of("would drop" + what)
          : after != record || !after.toString().equals(before)
              ? Optional.of("would change" + what)
              : Optional.empty();
    } catch (RuntimeException e) {
      return Optional.of("would fail on" + what + " (" + e.getMessage() + ")");
    }
  }

  /** A plugin's class loader finds the worker's other plugins by name. */
  @SuppressWarnings({"unchecked", "TypeParameterUnusedInFormals"})
  private <T extends Configurable> T configured(String prefix) throws ReflectiveOperationException {
    Map<String, String> own = new HashMap<>();
    settings.forEach(
        (key, value) -> {
          if (key.startsWith(prefix)) {
            own.put(key.substring(prefix.length()), value);
          }
        });
    T plugin =
        (T)
            getClass()
                .getClassLoader()
                .loadClass(own.getOrDefault("type", "").strip())
                .getConstructor()
                .newInstance();
    own.keySet().removeAll(List.of("predicate", "negate"));
    plugin.configure(own);
    return plugin;
  }

  private List<SourceRecord> samples() {
    OwnRecords records = new OwnRecords(config);
    return Stream.of(
            records.message(ControlMessage.TOPIC_SUFFIX, null),
            records.message(ControlMessage.TOPIC_SUFFIX, "{}"),
            records.packed(new byte[1]))
        .<SourceRecord>map(
            record -> {
              ConnectHeaders headers = new ConnectHeaders();
              headers.addString(Stamp.HEADER, "L1");
              return new RecordQueue.Tracked(
                  Map.of(), Map.of(), record, headers, null, RecordQueue.Audience.SINK);
            })
        .toList();
  }
}
