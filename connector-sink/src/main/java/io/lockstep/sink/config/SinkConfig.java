package io.lockstep.sink.config;

import static java.util.stream.Collectors.toSet;

import io.lockstep.protocol.CommitUnit;
import io.lockstep.protocol.JoinTopics;
import io.lockstep.protocol.Lsn;
import io.lockstep.protocol.QualifiedName;
import java.util.Arrays;
import java.util.HashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Set;
import java.util.function.Predicate;
import java.util.regex.Pattern;
import java.util.stream.Stream;
import org.apache.kafka.common.config.AbstractConfig;
import org.apache.kafka.common.config.types.Password;
import org.apache.kafka.connect.sink.SinkTask;
import org.jspecify.annotations.Nullable;

/**
 * The sink's settings, parsed.
 *
 * @param skipped the commit LSNs of the transactions to leave out
 * @param skippedObjects the names of the objects to leave out
 * @param join its {@code join.name}, or nothing
 * @param subscription whether the consumer reads a topic
 */
public record SinkConfig(
    String connector,
    TargetUrl url,
    @Nullable String user,
    @Nullable Password password,
    int workers,
    int streamingWorkers,
    boolean hasTransforms,
    Evolution evolution,
    ExistingRows existingRows,
    ConflictPolicy conflictPolicy,
    Map<QualifiedName, Set<String>> additive,
    long tombstoneMillis,
    boolean commitsSynchronously,
    long blockerMillis,
    Unstamped unstamped,
    Set<Long> skipped,
    Set<String> skippedObjects,
    Password signingKey,
    TableRouter router,
    String join,
    Predicate<String> subscription,
    long bufferBytes,
    Debezium debezium) {
  /**
   * What concerns only the topics of an unmodified Debezium.
   *
   * @param jsonConverter whether values may come through {@code JsonConverter}, the workers' usual
   *     default
   * @param keepsNulls whether that converter is told to leave NULL in a column that has a default
   * @param producer Debezium's settings, as far as the sink was told them
   */
  public record Debezium(
      StartFrom startFrom,
      BinaryMode binaryMode,
      String placeholder,
      boolean jsonConverter,
      boolean keepsNulls,
      Losses losses,
      Map<String, String> producer) {}

  /** What happens to a table whose changes Debezium may not carry exactly. */
  public enum Losses {
    REFUSE,
    ACCEPT
  }

  /** Where a target with no progress starts. */
  public enum StartFrom {
    BEGINNING,
    GROUP
  }

  /** How Debezium writes bytea. */
  public enum BinaryMode {
    BYTES,
    BASE64,
    BASE64_URL_SAFE,
    HEX
  }

  /** Whether the sink changes the target's tables. */
  public enum Evolution {
    BASIC,
    NONE,
    FULL
  }

  /** What a load does with rows that the stream did not write. */
  public enum ExistingRows {
    FAIL,
    REPLACE,
    MERGE
  }

  /** What happens when a row is unexpectedly there or missing. */
  public enum ConflictPolicy {
    FAIL,
    SOURCE_WINS,
    TARGET_WINS,
    LATEST_WINS
  }

  /** Whether the target's own commits wait for their place in the commit log. */
  enum CommitMode {
    ASYNCHRONOUS,
    SYNCHRONOUS
  }

  /** What happens to a record without a stamp. */
  public enum Unstamped {
    FAIL,
    IGNORE
  }

  /**
   * The settings, with {@code binary.handling.mode} and {@code unavailable.value.placeholder}
   * defaulting to their values under {@code debezium.}.
   */
  static Map<String, String> completed(Map<String, String> given) {
    Map<String, String> all = new HashMap<>(given);
    for (String key : List.of(SinkConfigDef.BINARY_MODE, SinkConfigDef.PLACEHOLDER)) {
      all.computeIfAbsent(key, unused -> given.get(SinkConfigDef.DEBEZIUM + key));
    }
    return all;
  }

  public static SinkConfig of(Map<String, String> given) {
    AbstractConfig settings =
        new AbstractConfig(SinkConfigDef.definition(), completed(given), false);
    Map<String, String> producer = new HashMap<>();
    settings
        .originalsWithPrefix(SinkConfigDef.DEBEZIUM)
        .forEach(
            (key, value) ->
                producer.put(key, String.valueOf(value).strip().toLowerCase(Locale.ROOT)));
    TargetUrl url = TargetUrl.parse(settings.getString(SinkConfigDef.URL));
    String user =
        Stream.of(
                settings.getString(SinkConfigDef.USERNAME),
                settings.getString(SinkConfigDef.USER),
                url.user())
            .filter(each -> each != null && !each.isEmpty())
            .findFirst()
            .orElse(null);
    // ConfigDef trims values, but a password may begin or end with a space.
    String password = given.getOrDefault(SinkConfigDef.PASSWORD, url.password());
    ConflictPolicy policy =
        SinkConfigDef.choice(
            ConflictPolicy.class, settings.getString(SinkConfigDef.CONFLICT_POLICY));
    boolean transforms = !given.getOrDefault("transforms", "").isBlank();
    return new SinkConfig(
        given.getOrDefault("name", "lockstep-sink"),
        url,
        user,
        password == null ? null : new Password(password),
        policy == ConflictPolicy.LATEST_WINS ? 1 : settings.getInt(SinkConfigDef.WORKERS),
        // A transform would not see the rows inside a speculative message.
        transforms ? 0 : settings.getInt(SinkConfigDef.STREAMING_WORKERS),
        transforms,
        SinkConfigDef.choice(Evolution.class, settings.getString(SinkConfigDef.EVOLUTION)),
        SinkConfigDef.choice(ExistingRows.class, settings.getString(SinkConfigDef.EXISTING_ROWS)),
        policy,
        NameLists.columns(settings.getString(SinkConfigDef.ADDITIVE)),
        settings.getLong(SinkConfigDef.TOMBSTONE_RETENTION),
        SinkConfigDef.choice(CommitMode.class, settings.getString(SinkConfigDef.COMMIT_MODE))
            == CommitMode.SYNCHRONOUS,
        settings.getLong(SinkConfigDef.BLOCKER_TIMEOUT),
        SinkConfigDef.choice(Unstamped.class, settings.getString(SinkConfigDef.UNSTAMPED)),
        parseSkips(settings.getString(SinkConfigDef.SKIP)),
        Set.copyOf(parseObjects(settings.getString(SinkConfigDef.SKIP_OBJECTS))),
        settings.getPassword(SinkConfigDef.SIGNING_KEY),
        new TableRouter(
            NameLists.schemaPairs(settings.getString(SinkConfigDef.SCHEMA_MAP)),
            NameLists.tablePairs(settings.getString(SinkConfigDef.TABLE_MAP)),
            NameLists.patterns(settings.getString(SinkConfigDef.TABLE_INCLUDE)),
            NameLists.patterns(settings.getString(SinkConfigDef.TABLE_EXCLUDE)),
            NameLists.patterns(settings.getString(SinkConfigDef.COLUMN_EXCLUDE))),
        settings.getString(JoinTopics.SETTING),
        subscription(given),
        settings.getLong(SinkConfigDef.BUFFER_BYTES),
        new Debezium(
            SinkConfigDef.choice(StartFrom.class, settings.getString(SinkConfigDef.START_FROM)),
            SinkConfigDef.choice(BinaryMode.class, settings.getString(SinkConfigDef.BINARY_MODE)),
            settings.getString(SinkConfigDef.PLACEHOLDER),
            given
                .getOrDefault("value.converter", "JsonConverter")
                .strip()
                .endsWith("JsonConverter"),
            given
                    .getOrDefault("value.converter.replace.null.with.default", "")
                    .strip()
                    .equalsIgnoreCase("false")
                && given.containsKey("value.converter"),
            SinkConfigDef.choice(Losses.class, settings.getString(SinkConfigDef.LOSSES)),
            producer));
  }

  /**
   * Splits the value of {@code skip.objects} at the semicolons that are not between double quotes.
   */
  public static List<String> parseObjects(String text) {
    List<String> names =
        Pattern.compile("(?:\"[^\"]*+\"|[^;])++")
            .matcher(text)
            .results()
            .map(name -> name.group().strip())
            .filter(name -> !name.isEmpty())
            .toList();
    for (String name : names) {
      if (!name.matches("(?s)[a-zA-Z-]+ .+")) {
        throw new IllegalArgumentException(
            "'%s' lacks its kind. Name an object as the sink's error does, such as: extension postgis; index public.orders_day"
                .formatted(name));
      }
    }
    return names;
  }

  static Set<Long> parseSkips(String text) {
    return items(text).map(Lsn::parse).collect(toSet());
  }

  /** Whether a sink with these settings reads a topic. */
  public static Predicate<String> subscription(Map<String, String> given) {
    String regex = given.getOrDefault(SinkTask.TOPICS_REGEX_CONFIG, "").strip();
    return regex.isEmpty()
        ? items(given.getOrDefault(SinkTask.TOPICS_CONFIG, "")).collect(toSet())::contains
        : Pattern.compile(regex).asMatchPredicate();
  }

  private static Stream<String> items(String list) {
    return Arrays.stream(list.split(",", -1)).map(String::strip).filter(item -> !item.isEmpty());
  }

  public boolean followsSchemaEvents() {
    return evolution == Evolution.FULL;
  }

  public boolean latestWins() {
    return conflictPolicy == ConflictPolicy.LATEST_WINS;
  }

  public boolean skips(CommitUnit unit) {
    return !skipped.isEmpty()
        && unit.kind() == CommitUnit.Kind.TRANSACTION
        && skipped.contains(unit.commitLsn());
  }

  static String requireJoinName(String name) {
    if (!name.matches(JoinTopics.NAMES)) {
      throw new IllegalArgumentException("Use up to 50 letters, digits, '_' and '-'.");
    }
    return name;
  }
}
