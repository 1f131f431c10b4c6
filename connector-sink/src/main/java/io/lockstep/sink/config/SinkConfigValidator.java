package io.lockstep.sink.config;

import io.lockstep.protocol.SchemaEventSigner;
import io.lockstep.protocol.SettingNames;
import java.util.Collection;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Set;
import java.util.function.BiConsumer;
import java.util.function.Predicate;
import java.util.regex.Pattern;
import java.util.stream.Stream;
import org.apache.kafka.common.config.ConfigValue;

/**
 * The checks that need no server: values, settings that would break a promise, and those of JDBC
 * sinks.
 */
public final class SinkConfigValidator {
  /** Settings that may only be absent or have one of these values. */
  private record Rule(List<String> keys, Set<String> allowed, String problem) {
    Rule(String keys, String allowed, String problem) {
      this(List.of(keys.split(" ", -1)), Set.of(allowed.split(" ", -1)), problem);
    }
  }

  private static final List<Rule> RULES =
      List.of(
          new Rule(
              "errors.tolerance",
              "none",
              "A record that is skipped leaves a hole in its transaction. Set errors.tolerance=none."),
          new Rule(
              "consumer.override.auto.offset.reset",
              "earliest",
              "The sink must be able to read a partition from its start. Remove this setting."),
          new Rule(
              "insert.mode",
              "",
              "Lockstep makes each change as the source did. Remove this setting; for the effect of an upsert, set conflict.policy=source-wins."),
          new Rule(
              "pk.mode pk.fields primary.key.mode primary.key.fields",
              "",
              "Lockstep finds rows by the source's replica identity. Remove this setting."),
          new Rule(
              "delete.enabled truncate.enabled",
              "true",
              "Lockstep always applies deletes and truncates. Remove this setting."),
          new Rule(
              "auto.create auto.evolve",
              "",
              "Remove this setting, and use schema.evolution=basic (the default) or none."),
          new Rule(
              "table.name.format collection.name.format",
              "",
              "Tables keep the source's names. Remove this setting, and use schema.map or table.map to change them."),
          new Rule(
              "fields.whitelist field.include.list field.exclude.list",
              "",
              "Remove this setting, and use column.exclude.list."),
          new Rule(
              "batch.size use.reduction.buffer",
              "",
              "Lockstep sizes and collapses its batches by itself. Remove this setting; apply.workers sets the parallelism."),
          new Rule(
              "quote.identifiers quote.sql.identifiers",
              "true always",
              "Lockstep always quotes names. Remove this setting."));

  private SinkConfigValidator() {}

  /** Every setting's value and problems, by key. */
  public static Map<String, ConfigValue> of(Map<String, String> given) {
    Map<String, ConfigValue> values =
        new LinkedHashMap<>(SinkConfigDef.definition().validateAll(SinkConfig.completed(given)));
    BiConsumer<String, String> problems =
        (key, problem) -> values.computeIfAbsent(key, ConfigValue::new).addErrorMessage(problem);
    unknown(given).forEach(problems);
    for (Rule rule : RULES) {
      for (String key : rule.keys()) {
        String value = given.get(key);
        if (value != null && !rule.allowed().contains(value.strip().toLowerCase(Locale.ROOT))) {
          problems.accept(key, rule.problem());
        }
      }
    }
    String username = given.getOrDefault(SinkConfigDef.USERNAME, "").strip();
    String user = given.getOrDefault(SinkConfigDef.USER, "").strip();
    if (!username.isEmpty() && !user.isEmpty() && !username.equals(user)) {
      problems.accept(
          SinkConfigDef.USER,
          "This is another name for connection.username, which has a different value. Keep one of the two.");
    }
    boolean latestWins =
        given.getOrDefault(SinkConfigDef.CONFLICT_POLICY, "").strip().matches("(?i)latest[-_]wins");
    if (!latestWins && !given.getOrDefault(SinkConfigDef.ADDITIVE, "").isBlank()) {
      problems.accept(
          SinkConfigDef.ADDITIVE,
          "This needs conflict.policy=latest-wins. Set that, or remove this setting.");
    }
    if (latestWins
        && given
            .getOrDefault(SinkConfigDef.EXISTING_ROWS, "")
            .strip()
            .equalsIgnoreCase("replace")) {
      problems.accept(
          SinkConfigDef.EXISTING_ROWS,
          "With latest-wins, a load never removes this node's rows. Use fail or merge.");
    }
    checkEvolution(given, latestWins, problems);
    checkCommitMode(given, problems);
    for (String alias : given.getOrDefault("transforms", "").split(",", -1)) {
      if (given
          .getOrDefault("transforms." + alias.strip() + ".type", "")
          .contains("ExtractNewRecordState")) {
        problems.accept(
            "transforms",
            "Lockstep needs Debezium's whole envelope. Remove the transform '%s'."
                .formatted(alias.strip()));
      }
    }
    return values;
  }

  private static void checkCommitMode(
      Map<String, String> given, BiConsumer<String, String> problems) {
    if (!given
        .getOrDefault(SinkConfigDef.COMMIT_MODE, "")
        .strip()
        .equalsIgnoreCase("synchronous")) {
      if (given.containsKey(SinkConfigDef.BLOCKER_TIMEOUT)) {
        problems.accept(
            SinkConfigDef.BLOCKER_TIMEOUT,
            "This needs commit.mode=synchronous. Set that, or remove this setting.");
      }
      return;
    }
    Set<String> unknown = unknown(given).keySet();
    SettingNames.unused(
            given,
            SinkConfigDef.definition().defaultValues(),
            Pattern.compile(
                "connection\\..+|commit\\.mode|blocker\\.timeout\\.ms|unstamped\\.records"))
        .stream()
        .filter(key -> !unknown.contains(key))
        .forEach(
            key ->
                problems.accept(
                    key,
                    "With commit.mode=synchronous the sink applies every transaction as it is, on one connection. Remove this setting."));
    if (!given.getOrDefault("value.converter", "").strip().endsWith("ByteArrayConverter")) {
      problems.accept(
          "value.converter",
          "The commit log is binary. Set value.converter=org.apache.kafka.connect.converters.ByteArrayConverter.");
    }
  }

  private static void checkEvolution(
      Map<String, String> given, boolean latestWins, BiConsumer<String, String> problems) {
    Predicate<String> isSet = key -> !given.getOrDefault(key, "").isBlank();
    if (!given.getOrDefault(SinkConfigDef.EVOLUTION, "").strip().equalsIgnoreCase("full")) {
      Stream.of(SinkConfigDef.SIGNING_KEY, SinkConfigDef.SKIP_OBJECTS)
          .filter(isSet)
          .forEach(
              key ->
                  problems.accept(
                      key, "This needs schema.evolution=full. Set that, or remove this setting."));
      return;
    }
    if (given.getOrDefault(SinkConfigDef.SIGNING_KEY, "").strip().length()
        < SchemaEventSigner.LEAST_KEY_CHARS) {
      problems.accept(
          SinkConfigDef.SIGNING_KEY,
          "schema.evolution=full needs the source's schema.signing.key, which has at least %s characters."
              .formatted(SchemaEventSigner.LEAST_KEY_CHARS));
    }
    Stream.of(SinkConfigDef.SCHEMA_MAP, SinkConfigDef.TABLE_MAP)
        .filter(isSet)
        .forEach(
            key ->
                problems.accept(
                    key,
                    "Function bodies have the source's names, so schema.evolution=full keeps those. Remove this setting, or use basic."));
    if (given.getOrDefault(SinkConfigDef.EXISTING_ROWS, "").strip().equalsIgnoreCase("merge")) {
      problems.accept(
          SinkConfigDef.EXISTING_ROWS,
          "With schema.evolution=full a table has only the source's rows, since a migration may load it again. Use fail or replace, or use basic.");
    }
    if (latestWins) {
      problems.accept(
          SinkConfigDef.EVOLUTION,
          "DDL on writable nodes would need a lock across them. Remove this setting, and run each migration on every node.");
    }
  }

  /** The problem with each unknown key. The keys of JDBC sinks are left to {@code RULES}. */
  public static Map<String, String> unknown(Map<String, String> given) {
    return SettingNames.unknown(
        given.keySet().stream()
            .filter(key -> RULES.stream().noneMatch(rule -> rule.keys().contains(key)))
            .toList(),
        SinkConfigDef.definition().names(),
        Pattern.compile(Pattern.quote(SinkConfigDef.DEBEZIUM) + ".+"));
  }

  /** The problems among these values, each with its key. */
  public static List<String> problems(Collection<ConfigValue> values) {
    return values.stream()
        .flatMap(
            value ->
                value.errorMessages().stream()
                    .map(
                        problem ->
                            problem.startsWith(value.name())
                                ? problem
                                : value.name() + ": " + problem))
        .toList();
  }
}
