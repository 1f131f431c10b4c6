package io.lockstep.source.config;

import static java.util.Objects.requireNonNullElse;

import io.debezium.config.Configuration;
import io.debezium.connector.postgresql.PostgresConnectorConfig;
import io.lockstep.postgres.jdbc.PostgresUrl;
import io.lockstep.protocol.JoinTopics;
import io.lockstep.protocol.SchemaEventSigner;
import io.lockstep.protocol.SettingNames;
import java.util.ArrayList;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Set;
import java.util.regex.Pattern;
import java.util.stream.Stream;

/** Validates a config with no server: Debezium's checks, and settings that break guarantees. */
public final class SourceConfigValidator {
  private static final String HOSTS = "database.hostname";
  private static final String HOST = "([\\w.-]+|\\[[\\p{XDigit}:.]+])(:\\d{1,5})?";

  /** A setting that may only be absent or have one of these values. */
  private record Rule(String key, Set<String> allowed, String problem) {}

  private static final List<Rule> RULES =
      List.of(
          new Rule(
              "plugin.name",
              Set.of("pgoutput"),
              "Lockstep reads pgoutput only. Remove this setting."),
          new Rule(
              "errors.tolerance",
              Set.of("none"),
              "A record that is skipped leaves a hole in its transaction. Set errors.tolerance=none."),
          new Rule(
              "producer.override.acks",
              Set.of("all", "-1"),
              "A record that one broker acknowledged can still be lost. Remove this setting."),
          new Rule(
              "producer.override.max.in.flight.requests.per.connection",
              Set.of("1"),
              "With more than one request in flight, records can change places or be retried for ever. Remove this setting."),
          new Rule(
              SourceConfig.SNAPSHOT_MODE,
              Set.of("initial", "no_data", "initial_only", "when_needed", "always"),
              "Use initial, no_data, initial_only, when_needed or always."),
          new Rule(SourceConfig.UPDATE_COLUMNS, Set.of("all", "changed"), "Use all or changed."),
          new Rule(
              SourceConfig.FORMAT,
              Set.of("keyed", "packed", "debezium"),
              "Use keyed, packed or debezium."),
          new Rule(SourceConfig.CAPTURE, Set.of("true", "false"), "Use true or false."),
          new Rule(
              SourceConfig.COMMIT_MODE,
              Set.of("asynchronous", "synchronous"),
              "Use asynchronous or synchronous."),
          new Rule(SourceConfig.STREAMING, Set.of("off", "parallel"), "Use off or parallel."));

  /**
   * Debezium's keys that hold a number, a salt or a table, and those that only its internals list.
   */
  private static final Pattern PATTERNED =
      Pattern.compile(
          "column\\.(mask\\.with|truncate\\.to)\\.\\d+\\.chars|column\\.mask\\.hash\\.(v2\\.)?[^.]+\\.with\\.salt\\..+"
              + "|(snapshot\\.select\\.statement\\.overrides|internal|signal\\.(kafka|consumer))\\..+");

  /** An example of each patterned setting. */
  private static final List<String> EXAMPLES =
      List.of(
          "column.mask.with.12.chars",
          "column.truncate.to.20.chars",
          "column.mask.hash.SHA-256.with.salt.SALT");

  private SourceConfigValidator() {}

  public static ValidationResult of(Map<String, String> given) {
    Configuration settings = SourceConfig.complete(given);
    // Debezium takes one host name, and PgJDBC several, with ports.
    Configuration oneHost =
        settings.getString(HOSTS, "").matches(HOST + "(,\\s*" + HOST + ")*")
            ? settings.edit().with(HOSTS, "host").build()
            : settings;
    ValidationResult problems =
        new ValidationResult(oneHost.validate(PostgresConnectorConfig.ALL_FIELDS).values());
    unknown(given).forEach(problems::add);
    for (Rule rule : RULES) {
      String value = settings.getString(rule.key());
      if (value != null && !rule.allowed().contains(value.strip().toLowerCase(Locale.ROOT))) {
        problems.add(rule.key(), rule.problem());
      }
    }
    if (!settings.getString(SourceConfig.SPOOL_BYTES, "1").strip().matches("[1-9]\\d{0,17}")) {
      problems.add(SourceConfig.SPOOL_BYTES, "Give a number of bytes, such as 10000000000.");
    }
    if (settings.getString(SourceConfig.STREAMING, "").equals("parallel")
        && SourceConfig.transformsSinkRows(settings)) {
      problems.add(
          SourceConfig.STREAMING,
          "Transforms do not see the rows of a transaction in progress. Remove them, or set streaming=off.");
    }
    if (!settings.getString(SourceConfig.NODE, "").strip().matches("[\\w.-]{0,63}")) {
      problems.add(SourceConfig.NODE, "Use up to 63 letters, digits, '_', '-' and '.'.");
    }
    String join = settings.getString(JoinTopics.SETTING, "").strip();
    if (!join.matches(JoinTopics.NAMES)) {
      problems.add(JoinTopics.SETTING, "Use up to 50 letters, digits, '_' and '-'.");
    } else if (!join.isEmpty() && !settings.getString(SourceConfig.NODE, "").isBlank()) {
      problems.add(
          JoinTopics.SETTING,
          "A writable node cannot load a target that joins later. Remove this setting.");
    }
    checkBulkReads(settings, problems);
    checkStagedReloads(settings, problems);
    SourceConfig.Format format = SourceConfig.Format.of(settings.getString(SourceConfig.FORMAT));
    DebeziumSettings.refused(given, format).forEach(problems::add);
    FormatValidator.check(settings, format, problems);
    checkCapture(settings, problems);
    if (settings.getString(SourceConfig.COMMIT_MODE, "").equals("synchronous")) {
      SynchronousSettings.check(given, settings, problems);
    }
    return problems;
  }

  /** The settings among these that {@code topic.format=packed} cannot honour. */
  public static List<String> unpackable(Map<String, String> given) {
    Set<String> refused = DebeziumSettings.refused(given, SourceConfig.Format.PACKED).keySet();
    return given.keySet().stream()
        .filter(
            key ->
                refused.contains(key)
                    || DebeziumSettings.isOfCustomConverter(key, given)
                    || (key.equals("transforms")
                        && !requireNonNullElse(given.get(key), "").isBlank()))
        .toList();
  }

  private static void checkBulkReads(Configuration settings, ValidationResult problems) {
    String bytes = settings.getString(SourceConfig.BULK_BYTES, "0").strip();
    if (!bytes.matches("\\d{1,15}")) {
      problems.add(SourceConfig.BULK_BYTES, "Give a number of bytes, such as 16000000, or 0.");
    } else if (Long.parseLong(bytes) > 0
        && settings.getString(SourceConfig.STREAMING, "").equals("parallel")) {
      problems.add(
          SourceConfig.BULK_BYTES,
          "With streaming=parallel the slot is always streamed. Remove this setting, or set streaming=off.");
    }
  }

  private static void checkStagedReloads(Configuration settings, ValidationResult problems) {
    String bytes = settings.getString(SourceConfig.STAGE_BYTES, "0").strip();
    if (!bytes.matches("\\d{1,15}")) {
      problems.add(SourceConfig.STAGE_BYTES, "Give a number of bytes, such as 8000000, or 0.");
    } else if (Long.parseLong(bytes) > 0 && !SourceConfig.canStage(settings)) {
      problems.add(
          SourceConfig.STAGE_BYTES,
          "No reload is staged with streaming=parallel, node.name or transforms. Remove this setting.");
    }
  }

  private static void checkCapture(Configuration settings, ValidationResult problems) {
    if (!settings.getString(SourceConfig.CAPTURE, "").equals("true")) {
      Stream.of(SourceConfig.SIGNING_KEY, SourceConfig.CAPTURE_BESIDE)
          .filter(key -> !settings.getString(key, "").isBlank())
          .forEach(
              key ->
                  problems.add(
                      key, "This needs schema.capture=true. Set that, or remove this setting."));
      return;
    }
    if (settings.getString(SourceConfig.SIGNING_KEY, "").strip().length()
        < SchemaEventSigner.LEAST_KEY_CHARS) {
      problems.add(
          SourceConfig.SIGNING_KEY,
          "schema.capture needs a secret of at least %s characters, such as the output of openssl rand -hex 32. Give the sink the same."
              .formatted(SchemaEventSigner.LEAST_KEY_CHARS));
    }
    if (!settings.getString(SourceConfig.NODE, "").isBlank()) {
      problems.add(
          SourceConfig.CAPTURE,
          "DDL on writable nodes would need a lock across them. Remove this setting, and run each migration on every node.");
    }
    if (settings.getBoolean("publish.via.partition.root", false)) {
      problems.add(
          SourceConfig.CAPTURE,
          "The target gets the source's partitions, so their rows must come under their own names. Remove publish.via.partition.root.");
    }
  }

  /** The problem with each key that nothing would read. */
  public static Map<String, String> unknown(Map<String, String> given) {
    List<String> own = new ArrayList<>(EXAMPLES);
    own.addAll(DebeziumSettings.names());
    SourceConfigDef.definition().names().stream()
        .filter(name -> !name.contains("("))
        .forEach(own::add);
    for (String option : PostgresUrl.driverOptions()) {
      own.add("database." + option);
      own.add("driver." + option);
    }
    // A class of the user's may have settings of its own.
    return SettingNames.unknown(
        given.keySet().stream()
            .filter(key -> !DebeziumSettings.isOfCustomConverter(key, given))
            .filter(
                key -> !(key.startsWith("topic.") && given.containsKey("topic.naming.strategy")))
            .filter(
                key ->
                    !(key.startsWith("driver.")
                        && (given.containsKey("driver.socketFactory")
                            || given.containsKey("driver.authenticationPluginClassName"))))
            .toList(),
        own,
        PATTERNED);
  }
}
