package io.lockstep.sink.config;

import static java.util.Objects.requireNonNull;
import static java.util.stream.Collectors.joining;

import io.lockstep.protocol.JoinTopics;
import java.net.URL;
import java.util.Arrays;
import java.util.HexFormat;
import java.util.Locale;
import java.util.function.Function;
import org.apache.kafka.common.config.ConfigDef;
import org.apache.kafka.common.config.ConfigException;

/**
 * The sink's settings: their names, defaults and help. The reference in the manual is made from
 * this.
 */
public final class SinkConfigDef {
  public static final String URL = "connection.url";
  public static final String USERNAME = "connection.username";
  public static final String USER = "connection.user";
  public static final String PASSWORD = "connection.password";
  public static final String WORKERS = "apply.workers";
  public static final String STREAMING_WORKERS = "streaming.workers";
  public static final String CONFLICT_POLICY = "conflict.policy";
  public static final String ADDITIVE = "additive.columns";
  public static final String TOMBSTONE_RETENTION = "tombstone.retention.ms";
  public static final String COMMIT_MODE = "commit.mode";
  public static final String BLOCKER_TIMEOUT = "blocker.timeout.ms";
  public static final String SKIP = "skip.transactions";
  public static final String EVOLUTION = "schema.evolution";
  public static final String SIGNING_KEY = "schema.signing.key";
  public static final String SKIP_OBJECTS = "skip.objects";
  public static final String EXISTING_ROWS = "load.existing.rows";
  public static final String UNSTAMPED = "unstamped.records";
  public static final String SCHEMA_MAP = "schema.map";
  public static final String TABLE_MAP = "table.map";
  public static final String TABLE_INCLUDE = "table.include.list";
  public static final String TABLE_EXCLUDE = "table.exclude.list";
  public static final String COLUMN_EXCLUDE = "column.exclude.list";
  public static final String BUFFER_BYTES = "buffer.bytes";

  public static final String START_FROM = "start.from";
  public static final String BINARY_MODE = "binary.handling.mode";
  public static final String PLACEHOLDER = "unavailable.value.placeholder";

  /** The prefix under which the sink is given stock Debezium's own settings. */
  public static final String DEBEZIUM = "debezium.";

  public static final String LOSSES = DEBEZIUM + "losses";

  private SinkConfigDef() {}

  public static ConfigDef definition() {
    return new ConfigDef()
        .define(
            URL,
            ConfigDef.Type.STRING,
            ConfigDef.NO_DEFAULT_VALUE,
            parsedBy(TargetUrl::parse),
            ConfigDef.Importance.HIGH,
            "The target, as `jdbc:postgresql://host:5432/database`. `jdbc:` may be left out. PgJDBC's options, such as `sslmode`, go after `?`.")
        .define(
            USERNAME,
            ConfigDef.Type.STRING,
            null,
            ConfigDef.Importance.HIGH,
            "The role that applies the changes.")
        .define(
            USER,
            ConfigDef.Type.STRING,
            null,
            ConfigDef.Importance.LOW,
            "Another name for `connection.username`.")
        .define(
            PASSWORD,
            ConfigDef.Type.PASSWORD,
            null,
            ConfigDef.Importance.HIGH,
            "The role's password.")
        .define(
            WORKERS,
            ConfigDef.Type.INT,
            4,
            ConfigDef.Range.between(1, 256),
            ConfigDef.Importance.HIGH,
            "How many connections apply changes at once. The sink opens one more for its bookkeeping, and with `full` as many again while it builds the first schema. `latest-wins` always uses one.")
        .define(
            STREAMING_WORKERS,
            ConfigDef.Type.INT,
            2,
            ConfigDef.Range.between(0, 64),
            ConfigDef.Importance.LOW,
            "With `streaming=parallel` on the source, how many transactions in progress are applied at once. Each has one more connection while it lasts.")
        .define(
            EVOLUTION,
            ConfigDef.Type.STRING,
            "basic",
            oneOf(SinkConfig.Evolution.class),
            ConfigDef.Importance.MEDIUM,
            "`basic` creates tables, adds columns and widens types. `none` stops and prints the DDL to run. `full` keeps the whole schema as on the source, which needs `schema.capture=true` there.")
        .define(
            SIGNING_KEY,
            ConfigDef.Type.PASSWORD,
            "",
            ConfigDef.Importance.MEDIUM,
            "With `full`, the source's `schema.signing.key`. The sink runs no DDL that is not signed with it.")
        .define(
            SKIP_OBJECTS,
            ConfigDef.Type.STRING,
            "",
            parsedBy(SinkConfig::parseObjects),
            ConfigDef.Importance.MEDIUM,
            "With `full`, objects to leave out with all that depends on them, as an error names them, with semicolons between.")
        .define(
            JoinTopics.SETTING,
            ConfigDef.Type.STRING,
            "",
            parsedBy(SinkConfig::requireJoinName),
            ConfigDef.Importance.LOW,
            "For a target that joins a running stream: the `join.name` of the source connector that loads it.")
        .define(
            EXISTING_ROWS,
            ConfigDef.Type.STRING,
            "fail",
            oneOf(SinkConfig.ExistingRows.class),
            ConfigDef.Importance.MEDIUM,
            "What a load does with rows that the stream did not put in a table: `fail`, `replace` them, or `merge` by key.")
        .define(
            CONFLICT_POLICY,
            ConfigDef.Type.STRING,
            "fail",
            oneOf(SinkConfig.ConflictPolicy.class),
            ConfigDef.Importance.MEDIUM,
            "What to do when a row is unexpectedly there or missing: `fail`, `source-wins` or `target-wins`. Between writable nodes, `latest-wins`.")
        .define(
            ADDITIVE,
            ConfigDef.Type.STRING,
            "",
            parsedBy(NameLists::columns),
            ConfigDef.Importance.MEDIUM,
            "With `latest-wins`, the columns in which every node's changes add up, as `public.accounts.balance`.")
        .define(
            TOMBSTONE_RETENTION,
            ConfigDef.Type.LONG,
            3_600_000L,
            ConfigDef.Range.between(0, 365 * 86_400_000L),
            ConfigDef.Importance.LOW,
            "With `latest-wins`, how long a deleted row's version stays after every peer has passed it. This covers a clock that is set back.")
        .define(
            COMMIT_MODE,
            ConfigDef.Type.STRING,
            "asynchronous",
            oneOf(SinkConfig.CommitMode.class),
            ConfigDef.Importance.MEDIUM,
            "`synchronous` for a [node that never commits a conflict](synchronous.md). Its source needs the same.")
        .define(
            BLOCKER_TIMEOUT,
            ConfigDef.Type.LONG,
            1_000L,
            ConfigDef.Range.between(1, 3_600_000),
            ConfigDef.Importance.LOW,
            "With `synchronous`, how long an open transaction may block a peer's commit before its session is ended.")
        .define(
            SKIP,
            ConfigDef.Type.STRING,
            "",
            parsedBy(SinkConfig::parseSkips),
            ConfigDef.Importance.MEDIUM,
            "Transactions to leave out, by the LSN that an error names. Their changes are kept in `lockstep.conflicts`.")
        .define(
            SCHEMA_MAP,
            ConfigDef.Type.STRING,
            "",
            parsedBy(NameLists::schemaPairs),
            ConfigDef.Importance.MEDIUM,
            "Other names for schemas, as `public=shop, hr=staff`.")
        .define(
            TABLE_MAP,
            ConfigDef.Type.STRING,
            "",
            parsedBy(NameLists::tablePairs),
            ConfigDef.Importance.MEDIUM,
            "Other names for tables, as `public.orders=shop.purchases`. It comes before `schema.map`.")
        .define(
            TABLE_INCLUDE,
            ConfigDef.Type.STRING,
            "",
            parsedBy(NameLists::patterns),
            ConfigDef.Importance.MEDIUM,
            "Regular expressions for the source's `schema.table` names. If there are any, only these tables are applied.")
        .define(
            TABLE_EXCLUDE,
            ConfigDef.Type.STRING,
            "",
            parsedBy(NameLists::patterns),
            ConfigDef.Importance.MEDIUM,
            "Regular expressions for the source's `schema.table` names to leave out.")
        .define(
            COLUMN_EXCLUDE,
            ConfigDef.Type.STRING,
            "",
            parsedBy(NameLists::patterns),
            ConfigDef.Importance.MEDIUM,
            "Regular expressions for the source's `schema.table.column` names to leave out.")
        .define(
            UNSTAMPED,
            ConfigDef.Type.STRING,
            "fail",
            oneOf(SinkConfig.Unstamped.class),
            ConfigDef.Importance.LOW,
            "What to do with a stray record among the source connector's: `fail` or `ignore`. With `ignore` the sink does not read stock Debezium's topics.")
        .define(
            START_FROM,
            ConfigDef.Type.STRING,
            "beginning",
            oneOf(SinkConfig.StartFrom.class),
            ConfigDef.Importance.LOW,
            "For stock Debezium, where a new target starts: at the `beginning` of the topics, or at the offsets that a JDBC sink left in the consumer `group`.")
        .define(
            LOSSES,
            ConfigDef.Type.STRING,
            "refuse",
            oneOf(SinkConfig.Losses.class),
            ConfigDef.Importance.MEDIUM,
            "For stock Debezium: `refuse` a table unless the settings under `debezium.` show that its changes arrive exactly, or `accept` [what is lost](stock-debezium.md#what-is-lost-before-the-sink-sees-it).")
        .define(
            BINARY_MODE,
            ConfigDef.Type.STRING,
            "bytes",
            oneOf(SinkConfig.BinaryMode.class),
            ConfigDef.Importance.LOW,
            "For stock Debezium, the value that it has for this setting.")
        .define(
            PLACEHOLDER,
            ConfigDef.Type.STRING,
            "__debezium_unavailable_value",
            parsedBy(
                text ->
                    text.startsWith("hex:") ? HexFormat.of().parseHex(text.substring(4)) : text),
            ConfigDef.Importance.LOW,
            "For stock Debezium, the value that it has for this setting.")
        .define(
            BUFFER_BYTES,
            ConfigDef.Type.LONG,
            96L << 20,
            ConfigDef.Range.atLeast(1 << 20),
            ConfigDef.Importance.LOW,
            "About how much of the heap the sink fills with records and rows.");
  }

  /** An enumerated value, in any letter case, with `-` or `_`. */
  static <E extends Enum<E>> E choice(Class<E> type, String text) {
    try {
      return Enum.valueOf(type, text.strip().toUpperCase(Locale.ROOT).replace('-', '_'));
    } catch (IllegalArgumentException e) {
      throw new IllegalArgumentException(
          "'"
              + text
              + "' is not a choice. Use one of: "
              + Arrays.stream(type.getEnumConstants())
                  .map(each -> each.name().toLowerCase(Locale.ROOT).replace('_', '-'))
                  .collect(joining(", "))
              + ".",
          e);
    }
  }

  private static <E extends Enum<E>> ConfigDef.Validator oneOf(Class<E> type) {
    return parsedBy(text -> choice(type, text));
  }

  /** Validates by parsing. The error leaves the value out, since a URL may hold a password. */
  private static ConfigDef.Validator parsedBy(Function<String, ?> parser) {
    return (key, value) -> {
      try {
        if (value != null) {
          requireNonNull(parser.apply((String) value));
        }
      } catch (IllegalArgumentException e) {
        throw new ConfigException(key + ": " + e.getMessage());
      }
    };
  }
}
