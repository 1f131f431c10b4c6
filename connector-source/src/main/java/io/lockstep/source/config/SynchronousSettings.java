package io.lockstep.source.config;

import io.debezium.config.Configuration;
import io.lockstep.protocol.SettingNames;
import java.util.Map;
import java.util.Set;
import java.util.regex.Pattern;

/** What {@code commit.mode=synchronous} needs of the other settings. */
final class SynchronousSettings {
  private static final Pattern HONOURED =
      Pattern.compile(
          "(database|driver)\\..+|(schema|table)\\.(in|ex)clude\\.list|table\\.ignore\\.builtin|topic\\.prefix|(slot|publication|plugin|node)\\.name"
              + "|(snapshot|commit)\\.mode|slot\\.failover|custom\\.metric\\.tags|max\\.(batch|queue)\\.size.*|poll\\.interval\\.ms");

  private SynchronousSettings() {}

  static void check(Map<String, String> given, Configuration settings, ValidationResult problems) {
    Set<String> unknown = SourceConfigValidator.unknown(given).keySet();
    Map<String, Object> defaults = SourceConfigDef.definition().defaultValues();
    SettingNames.unused(given, defaults, HONOURED).stream()
        .filter(key -> !unknown.contains(key))
        .forEach(
            key ->
                problems.add(
                    key,
                    "With commit.mode=synchronous the source only forwards whole transactions to the commit log. Remove this setting."));
    if (settings.getString(SourceConfig.NODE, "").isBlank()) {
      problems.add(
          SourceConfig.NODE,
          "With commit.mode=synchronous each node needs a name of its own. Set one.");
    }
    if (!settings.getString(SourceConfig.SNAPSHOT_MODE, "").equals("no_data")) {
      problems.add(
          SourceConfig.SNAPSHOT_MODE,
          "Synchronous nodes start with equal tables, and load nothing. Set snapshot.mode=no_data.");
    }
    if (given.get(SourceConfig.FAILOVER) != null
        && settings.getBoolean(SourceConfig.FAILOVER, false)) {
      problems.add(
          SourceConfig.FAILOVER,
          "A synchronous node makes a new slot after a failover, and loses nothing by that. Remove this setting.");
    }
    if (!settings.getString("value.converter", "").strip().endsWith("ByteArrayConverter")) {
      problems.add(
          "value.converter",
          "The commit log is binary. Set value.converter=org.apache.kafka.connect.converters.ByteArrayConverter.");
    }
  }
}
