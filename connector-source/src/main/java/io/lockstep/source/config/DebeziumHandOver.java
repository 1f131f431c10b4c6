package io.lockstep.source.config;

import io.debezium.connector.postgresql.PostgresConnectorConfig;
import java.util.HashSet;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;

/**
 * Turns a Debezium connector's config into this connector's, and back. The two keep one name, and
 * so share their offsets.
 */
public final class DebeziumHandOver {
  /** Our key in Debezium's offset, which is true while a table topic awaits a reload. */
  public static final String RELOADING = "lockstep_reloading";

  private static final String CLASS = "connector.class";
  private static final String CREATION = "topic.creation.";
  private static final String LARGE = "33554432";
  private static final String EXCLUDED_MESSAGES = "message.prefix.exclude.list";
  private static final String OWN_MESSAGES = "lockstep\\..*";

  private DebeziumHandOver() {}

  /** Whether an offset of Debezium's is inside its initial snapshot. */
  public static boolean isInSnapshot(Map<?, ?> offset) {
    return String.valueOf(offset.get("snapshot")).matches("(?i)true|initial")
        && !Boolean.TRUE.equals(offset.get("snapshot_completed"))
        && !Boolean.TRUE.equals(offset.get("last_snapshot_record"));
  }

  /** This connector's config, with room and a topic.creation group for the sink's records. */
  public static Map<String, String> fromDebezium(Map<String, String> debezium) {
    Map<String, String> ours = new LinkedHashMap<>(debezium);
    ours.keySet().removeAll(DebeziumSettings.needless(debezium).keySet());
    ours.put(CLASS, "io.lockstep.source.LockstepSourceConnector");
    ours.put(SourceConfig.FORMAT, "debezium");
    ours.putIfAbsent("plugin.name", "decoderbufs"); // Debezium's default, which validation refuses.
    ours.putIfAbsent(SourceConfig.FAILOVER, "false");
    ours.putIfAbsent(CREATION + "default.partitions", "-1");
    ours.putIfAbsent(CREATION + "default.replication.factor", "-1");
    if (ours.putIfAbsent(CREATION + "lockstep.include", ".*\\.lockstep(-packed|-speculation)?")
        == null) {
      ours.merge(
          CREATION + "groups",
          "lockstep",
          (others, own) -> others.isBlank() ? own : own + "," + others);
      ours.put(CREATION + "lockstep.cleanup.policy", "delete");
      ours.put(CREATION + "lockstep.max.message.bytes", LARGE);
    }
    ours.putIfAbsent("producer.override.max.request.size", LARGE);
    return ours;
  }

  /** Debezium's config, with this connector's defaults spelt out where they differ. */
  public static Map<String, String> toDebezium(Map<String, String> ours) {
    Map<String, String> debezium = new LinkedHashMap<>(ours);
    Set<String> own = new HashSet<>(SourceConfigDef.definition().names());
    own.removeAll(PostgresConnectorConfig.configDef().names());
    debezium.keySet().removeAll(own);
    debezium.put(CLASS, "io.debezium.connector.postgresql.PostgresConnector");
    debezium.putIfAbsent("plugin.name", "pgoutput");
    for (String part : List.of("key.converter", "value.converter")) {
      if (ours.getOrDefault(part, "").endsWith("ByteArrayConverter")
          && ours.getOrDefault("transforms", "").isBlank()) {
        debezium.putAll(
            Map.of(
                part,
                "org.apache.kafka.connect.json.JsonConverter",
                part + ".schemas.enable",
                "false",
                part + ".replace.null.with.default",
                "false"));
      }
    }
    // The WAL still has this connector's notes, which are not for the message topic.
    if (!ours.containsKey("message.prefix.include.list")) {
      debezium.merge(
          EXCLUDED_MESSAGES,
          OWN_MESSAGES,
          (given, notes) -> given.contains(notes) ? given : given + "," + notes);
    }
    return debezium;
  }
}
