package io.lockstep.source.config;

import static java.util.Objects.requireNonNullElse;

import io.debezium.config.Field;
import io.debezium.connector.postgresql.PostgresConnectorConfig;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.TreeMap;
import java.util.stream.Stream;

/** What this connector does with each of Debezium's settings. */
public final class DebeziumSettings {
  /** How far some settings are honoured. */
  enum Use {
    HONOURED("Honoured"),
    EVENTS("Honoured under `keyed` and `debezium`"),
    FOREIGN("Honoured under `debezium`"),
    /**
     * They tune a mechanism that this connector lacks, so its records are the same without them.
     */
    NEEDLESS("Refused, and left out by `deploy --from`"),
    REFUSED("Refused");

    final String label;

    Use(String label) {
      this.label = label;
    }
  }

  /**
   * Some settings.
   *
   * @param keys their names, in which a star stands for any text
   * @param reason why they are refused, where they are
   */
  record Group(Use use, List<String> keys, String reason) {
    Group(Use use, String keys, String reason) {
      this(use, List.of(keys.strip().split("\\s+")), reason);
    }

    boolean has(String key) {
      return keys.stream()
          .anyMatch(
              name ->
                  name.endsWith("*")
                      ? key.startsWith(name.substring(0, name.length() - 1))
                      : key.equals(name));
    }
  }

  static final List<Group> GROUPS =
      List.of(
          new Group(
              Use.HONOURED,
              """
   database.hostname database.port database.user database.password database.dbname database.ssl* database.tcpKeepAlive
   database.initial.statements database.connection.factory.class database.include.list database.exclude.list
   schema.include.list schema.exclude.list table.include.list table.exclude.list table.ignore.builtin
   column.include.list column.exclude.list column.mask.* column.truncate.*
   plugin.name slot.name slot.failover publication.name publication.autocreate.mode publish.via.partition.root lsn.flush.mode flush.lsn.source
   snapshot.mode snapshot.max.threads snapshot.include.collection.list snapshot.select.statement.overrides*
   topic.prefix schema.name.adjustment.mode field.name.adjustment.mode heartbeat.interval.ms custom.metric.tags
   max.batch.size max.queue.size max.queue.size.in.bytes poll.interval.ms""",
              ""),
          new Group(
              Use.EVENTS,
              """
   message.key.columns provide.transaction.metadata tombstones.on.delete unavailable.value.placeholder
   topic.naming.strategy topic.delimiter topic.cache.size topic.transaction""",
              ""),
          new Group(
              Use.FOREIGN,
              """
   decimal.handling.mode time.precision.mode binary.handling.mode interval.handling.mode hstore.handling.mode money.fraction.digits
   include.unknown.datatypes converters column.propagate.source.type datatype.propagate.source.type
   skipped.operations skip.messages.without.change extended.headers.enabled sourceinfo.struct.maker transaction.metadata.factory
   event.converting.failure.handling.mode event.processing.failure.handling.mode message.prefix.include.list message.prefix.exclude.list
   heartbeat.action.query heartbeat.topics.prefix topic.heartbeat.prefix topic.heartbeat.name
   signal.data.collection signal.enabled.channels signal.poll.interval.ms signal.kafka.* signal.consumer.*""",
              ""),
          new Group(
              Use.NEEDLESS,
              """
   snapshot.delay.ms streaming.delay.ms snapshot.fetch.size query.fetch.size snapshot.max.threads.multiplier legacy.snapshot.max.threads
   snapshot.isolation.mode snapshot.lock.timeout.ms snapshot.locking.* snapshot.tables.order.by.row.count""",
              "A load starts at once, reads the slot's own snapshot with COPY, and locks a table only against DDL."),
          new Group(
              Use.NEEDLESS,
              "incremental.snapshot.* signal.emit.* read.only",
              "A reload reads one snapshot, and writes nothing to the signal table."),
          new Group(
              Use.NEEDLESS,
              """
   errors.max.retries retriable.restart.connector.wait.ms slot.max.retries slot.retry.delay.ms database.query.timeout.ms
   connection.validation.timeout.ms executor.shutdown.timeout.ms status.update.interval.ms lsn.flush.timeout.*""",
              "The connector reports to the server each second, and retries for as long as the source is away."),
          new Group(
              Use.NEEDLESS,
              "offset.mismatch.strategy",
              "The connector goes on from its offset, or from the slot if that is further."),
          new Group(
              Use.NEEDLESS,
              "schema.refresh.mode include.schema.changes include.schema.comments",
              "Debezium's records from pgoutput do not depend on it either."),
          new Group(
              Use.NEEDLESS,
              """
   memory.management.* queue.provider.type poll.dispatch.interval.ms statistics.metrics.enabled guardrail.* custom.sanitize.pattern internal.*""",
              "It is for a part of Debezium's task, which does not run here."),
          new Group(
              Use.REFUSED,
              "snapshot.mode.* snapshot.query.*",
              "A load must be the slot's snapshot. Choose it with snapshot.mode, and its rows with snapshot.select.statement.overrides."),
          new Group(
              Use.REFUSED,
              "slot.drop.on.stop",
              "Changes made while the connector is stopped would be lost."),
          new Group(
              Use.REFUSED,
              "slot.stream.params",
              "The connector sets pgoutput's options, and needs every change."),
          new Group(
              Use.REFUSED,
              "replica.identity.autoset.values",
              "Run ALTER TABLE ... REPLICA IDENTITY yourself. What Debezium has set stays."),
          new Group(
              Use.REFUSED,
              "post.processors",
              "Values that are read after their change may be of a later one. For TOASTed values, use REPLICA IDENTITY FULL."),
          new Group(
              Use.REFUSED, "xmin.fetch.interval.ms", "The events' source.xmin is always null."),
          new Group(
              Use.REFUSED,
              "notification.* openlineage.*",
              "The connector sends no such events. Its metrics show a load's progress."));

  /**
   * The values, beside none at all, with which a setting of Debezium's records asks for nothing
   * that another format lacks.
   */
  private static final Map<String, String> HARMLESS =
      Map.of(
          "decimal.handling.mode",
          "string",
          "include.unknown.datatypes",
          "true",
          SourceConfig.SKIPPED,
          "none",
          "event.converting.failure.handling.mode",
          "fail",
          "event.processing.failure.handling.mode",
          "fail");

  private DebeziumSettings() {}

  /** The settings that are named in full. Debezium reads some that its ConfigDef leaves out. */
  static List<String> names() {
    return GROUPS.stream()
        .flatMap(group -> group.keys().stream())
        .filter(key -> !key.endsWith("*"))
        .toList();
  }

  static Optional<Group> groupOf(String key) {
    return GROUPS.stream().filter(group -> group.has(key)).findFirst();
  }

  /** The reason for each of these settings that a format cannot honour. */
  public static Map<String, String> refused(Map<String, String> given, SourceConfig.Format format) {
    Map<String, String> problems = new TreeMap<>();
    given.forEach(
        (key, value) ->
            groupOf(key)
                .flatMap(
                    group -> problem(group, key, requireNonNullElse(value, "").strip(), format))
                .ifPresent(problem -> problems.put(key, problem)));
    return problems;
  }

  private static Optional<String> problem(
      Group group, String key, String value, SourceConfig.Format format) {
    boolean asks = !value.isEmpty() && !value.equalsIgnoreCase(HARMLESS.getOrDefault(key, "false"));
    Field field = PostgresConnectorConfig.ALL_FIELDS.fieldWithName(key);
    boolean isDefault =
        value.isEmpty() || (field != null && value.equalsIgnoreCase(field.defaultValueAsString()));
    return Optional.ofNullable(
        switch (group.use()) {
          case HONOURED -> null;
          case EVENTS ->
              asks && format == SourceConfig.Format.PACKED
                  ? "Packed records are not Debezium's events, so this would do nothing. Remove it, or set topic.format=keyed or debezium."
                  : null;
          case FOREIGN ->
              asks && format != SourceConfig.Format.DEBEZIUM
                  ? "This is for topics that have stock Debezium's records. Set topic.format=debezium, or remove this setting."
                  : null;
          case NEEDLESS, REFUSED -> isDefault ? null : group.reason() + " Remove this setting.";
        });
  }

  /**
   * The refused settings among these without which the records are the same, each with the reason.
   */
  public static Map<String, String> needless(Map<String, String> given) {
    Map<String, String> needless = refused(given, SourceConfig.Format.DEBEZIUM);
    needless.keySet().removeIf(key -> groupOf(key).orElseThrow().use() != Use.NEEDLESS);
    needless.replaceAll((key, problem) -> groupOf(key).orElseThrow().reason());
    return needless;
  }

  /** Whether a setting belongs to one of the custom converters that {@code converters} names. */
  public static boolean isOfCustomConverter(String key, Map<String, String> given) {
    return Stream.of(requireNonNullElse(given.get("converters"), "").split(",", -1))
        .anyMatch(name -> !name.isBlank() && key.startsWith(name.strip() + "."));
  }
}
