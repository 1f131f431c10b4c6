package io.lockstep.source.config;

import io.debezium.config.Configuration;
import io.debezium.connector.postgresql.PostgresConnectorConfig;
import io.debezium.relational.TableId;
import io.lockstep.postgres.catalog.Publication;
import io.lockstep.postgres.jdbc.Sessions;
import io.lockstep.postgres.trigger.SchemaTriggers;
import io.lockstep.protocol.JoinTopics;
import io.lockstep.protocol.QualifiedName;
import io.lockstep.protocol.SchemaEventSigner;
import java.nio.file.Path;
import java.sql.Connection;
import java.sql.SQLException;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.HashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** The source's settings: Debezium's, with defaults fit for a replica, and Lockstep's own. */
public final class SourceConfig {
  static final String UPDATE_COLUMNS = "update.columns";
  public static final String FORMAT = "topic.format";
  static final String BULK_BYTES = "bulk.read.min.bytes";
  static final long DEFAULT_BULK_BYTES = 16L << 20;
  static final String STAGE_BYTES = "reload.stage.min.bytes";
  static final long DEFAULT_STAGE_BYTES = 8L << 20;
  static final String STREAMING = "streaming";
  static final String SKIPPED = "skipped.operations";
  public static final String NODE = "node.name";
  public static final String COMMIT_MODE = "commit.mode";
  public static final String CAPTURE = "schema.capture";
  public static final String SIGNING_KEY = "schema.signing.key";
  public static final String CAPTURE_BESIDE = "schema.capture.beside.publications";
  static final String SPOOL_BYTES = "streaming.spool.max.bytes";
  static final String IGNORE_BUILTIN = "table.ignore.builtin";
  static final String SPOOL_FOLDER = "streaming.spool.dir";
  static final long DEFAULT_SPOOL_BYTES = 10L << 30;
  static final String AUTOCREATE = "publication.autocreate.mode";
  static final String SNAPSHOT_MODE = "snapshot.mode";
  public static final String FAILOVER = "slot.failover";

  private static final String RAW_CONVERTER = "ByteArrayConverter";
  private static final Duration DEFAULT_HEARTBEAT = Duration.ofSeconds(1);

  /**
   * Replaces those of Debezium's defaults that would fail, lose changes, publish too much or load
   * slowly.
   */
  static final Map<String, String> DEFAULTS =
      Map.of(
          "plugin.name",
          "pgoutput",
          "skipped.operations",
          "none",
          AUTOCREATE,
          "filtered",
          "snapshot.max.threads",
          "4",
          FAILOVER,
          "true");

  private static final Set<String> ENUMERATED =
      Set.of(
          "plugin.name",
          "skipped.operations",
          AUTOCREATE,
          SNAPSHOT_MODE,
          FORMAT,
          UPDATE_COLUMNS,
          STREAMING,
          COMMIT_MODE,
          CAPTURE,
          "database.sslmode",
          "errors.tolerance");

  /** The values of {@code topic.format}. */
  public enum Format {
    KEYED,
    PACKED,
    DEBEZIUM;

    /** Any other value counts as the default, and is left to validation. */
    public static Format of(@Nullable String setting) {
      return Stream.of(values())
          .filter(format -> setting != null && format.name().equalsIgnoreCase(setting.strip()))
          .findAny()
          .orElse(KEYED);
    }
  }

  /** The values of {@code snapshot.mode} that this connector takes. */
  public enum SnapshotMode {
    INITIAL,
    NO_DATA,
    INITIAL_ONLY,
    WHEN_NEEDED,
    ALWAYS
  }

  private final Map<String, String> given;
  private final Configuration settings;
  private final PostgresConnectorConfig debezium;
  private final ColumnRules columns;
  private final Format format;

  public SourceConfig(Map<String, String> given) {
    this.given = given;
    this.settings = complete(given);
    this.format = Format.of(settings.getString(FORMAT));
    // Disable Debezium's filter of built-in tables: it goes by name, and could drop a user's.
    this.debezium =
        new PostgresConnectorConfig(settings.edit().with(IGNORE_BUILTIN, false).build());
    this.columns = new ColumnRules(debezium, settings);
  }

  static Configuration complete(Map<String, String> given) {
    Map<String, String> all = new HashMap<>(DEFAULTS);
    given.forEach(
        (key, value) -> {
          if (value != null) {
            all.put(key, ENUMERATED.contains(key) ? value.strip().toLowerCase(Locale.ROOT) : value);
          }
        });
    if (Format.of(all.get(FORMAT)) == Format.DEBEZIUM && given.get(SKIPPED) == null) {
      all.remove(SKIPPED); // Only the table topics skip operations, and by Debezium's default.
    }
    return Configuration.from(all);
  }

  public PostgresConnectorConfig debezium() {
    return debezium;
  }

  public String prefix() {
    return debezium.getLogicalName();
  }

  public String connectorName() {
    return settings.getString("name", "");
  }

  public String slot() {
    return debezium.slotName();
  }

  public String publication() {
    return debezium.publicationName();
  }

  public String publicationMode() {
    return settings.getString(AUTOCREATE);
  }

  public SnapshotMode snapshotMode() {
    return SnapshotMode.valueOf(debezium.getSnapshotMode().name());
  }

  /** Whether a new stream begins with a load. It also answers for modes that only Debezium has. */
  public boolean loadsRows() {
    return debezium.getSnapshotMode() != PostgresConnectorConfig.SnapshotMode.NO_DATA;
  }

  /** Whether the connector moves its slot, which {@code lsn.flush.mode} can forbid. */
  public boolean confirmsLsn() {
    return debezium.isFlushLsnOnSource();
  }

  public boolean publishesViaRoot() {
    return debezium.isPublishViaPartitionRoot();
  }

  /** The version of pgoutput's protocol, and the options that go with it. */
  public String pgoutputOptions() {
    return streamsInProgress() ? "proto_version '2', streaming 'on'" : "proto_version '1'";
  }

  /**
   * SQL that a WAL sender runs first, if any. It lowers logical_decoding_work_mem from the default
   * of 64 MB, because what is still buffered at a commit adds to the lag.
   */
  public Optional<String> walSenderSetup() {
    return Optional.of(
            "SELECT set_config(name, '4MB', false) FROM pg_settings WHERE name = 'logical_decoding_work_mem' AND source = 'default'")
        .filter(sql -> streamsInProgress());
  }

  /** Whether the sink's rows travel in packed records. */
  public boolean packs() {
    return format != Format.KEYED;
  }

  /** Whether the table topics are for other consumers alone, and have what Debezium would write. */
  public boolean hasForeignTopics() {
    return format == Format.DEBEZIUM;
  }

  public Configuration settings() {
    return settings;
  }

  /** The fields that the connector's transforms take from a record's value. */
  public List<String> transformedFields() {
    return settings.keys().stream()
        .filter(key -> key.matches("transforms\\.[^.]+\\.fields?"))
        .flatMap(key -> Stream.of(settings.getString(key).split(",", -1)))
        .map(String::strip)
        .filter(name -> name.matches("[A-Za-z_]\\w*"))
        .distinct()
        .sorted()
        .toList();
  }

  public Map<String, String> metricTags() {
    return debezium.getCustomMetricTags();
  }

  /** How much may wait for Kafka. */
  public QueueLimits queueLimits() {
    return new QueueLimits(
        debezium.getMaxBatchSize(),
        settings.hasKey("max.queue.size") ? debezium.getMaxQueueSize() : Integer.MAX_VALUE,
        debezium.getMaxQueueSizeInBytes() > 0
            ? debezium.getMaxQueueSizeInBytes()
            : QueueLimits.DEFAULT.bytes(),
        Math.min(QueueLimits.DEFAULT.pollMillis(), debezium.getPollInterval().toMillis()));
  }

  /**
   * The least backlog that is read in bulk, or 0 if none is. A query would not see transactions in
   * progress.
   */
  public long leastBulkBytes() {
    return streamsInProgress() || commitsSynchronously()
        ? 0
        : Long.parseLong(settings.getString(BULK_BYTES, Long.toString(DEFAULT_BULK_BYTES)).strip());
  }

  /** The least size of a reload that is staged, or 0 if none is. */
  public long leastStagedBytes() {
    return canStage(settings)
        ? Long.parseLong(
            settings.getString(STAGE_BYTES, Long.toString(DEFAULT_STAGE_BYTES)).strip())
        : 0;
  }

  /**
   * A node's rows need their versions, a speculation would bypass what a sink has staged, and
   * transforms would not see staged rows.
   */
  static boolean canStage(Configuration settings) {
    return !settings.getString(STREAMING, "").equals("parallel")
        && settings.getString(NODE, "").isBlank()
        && !transformsSinkRows(settings);
  }

  /** Whether the records that the sink reads go through transforms that can change them. */
  static boolean transformsSinkRows(Configuration settings) {
    return Format.of(settings.getString(FORMAT)) != Format.DEBEZIUM
        && !settings.getString("transforms", "").isBlank();
  }

  /** How many connections an initial load may read on. */
  public int snapshotThreads() {
    return debezium.getSnapshotMaxThreads();
  }

  public boolean sendsChangedColumnsOnly() {
    return settings.getString(UPDATE_COLUMNS, "all").equals("changed");
  }

  /** This database's name among several writable ones, or nothing. */
  public String node() {
    return settings.getString(NODE, "").strip();
  }

  public boolean commitsSynchronously() {
    return settings.getString(COMMIT_MODE, "").equals("synchronous");
  }

  /** The topics of the load that this connector is for. Their name is empty if it streams. */
  public JoinTopics join() {
    return new JoinTopics(prefix(), settings.getString(JoinTopics.SETTING, "").strip());
  }

  public boolean capturesSchema() {
    return settings.getString(CAPTURE, "false").equals("true");
  }

  public SchemaEventSigner signer() {
    return new SchemaEventSigner(settings.getString(SIGNING_KEY, "").strip(), prefix());
  }

  /** Why the event triggers cannot be installed, with the remedy, if they cannot. */
  public Optional<String> captureObstacle(Connection source) throws SQLException {
    SchemaTriggers triggers = new SchemaTriggers(source, slot());
    List<String> endangered = new ArrayList<>(triggers.endangeredPublications(publication()));
    Arrays.stream(settings.getString(CAPTURE_BESIDE, "").split(",", -1))
        .map(String::strip)
        .forEach(endangered::remove);
    return triggers
        .obstacle()
        .or(
            () ->
                endangered.isEmpty()
                    ? Optional.empty()
                    : Optional.of(
                        "publication %1$s has all tables, so its subscribers would stop at the new table lockstep.schema_log. Once they have such a table or leave it out, set %2$s=%1$s"
                            .formatted(String.join(",", endangered), CAPTURE_BESIDE)));
  }

  public boolean streamsInProgress() {
    return settings.getString(STREAMING, "off").equals("parallel");
  }

  /** The same settings, for a reader that only wants committed transactions. */
  public SourceConfig withoutStreaming() {
    Map<String, String> changed = new HashMap<>(given);
    changed.remove(STREAMING);
    return new SourceConfig(changed);
  }

  public Path spoolFolder() {
    String folder = settings.getString(SPOOL_FOLDER, "").strip();
    return Path.of(folder.isEmpty() ? System.getProperty("java.io.tmpdir") : folder);
  }

  public long spoolBytes() {
    return Long.parseLong(
        settings.getString(SPOOL_BYTES, Long.toString(DEFAULT_SPOOL_BYTES)).strip());
  }

  public boolean createsFailoverSlot() {
    return !commitsSynchronously()
        && settings.getBoolean(PostgresConnectorConfig.CREATE_FAIL_OVER_SLOT);
  }

  /** The producer's max.request.size if this config overrides it, or else no limit. */
  public long largestRecord() {
    return settings.getLong("producer.override.max.request.size", Long.MAX_VALUE);
  }

  /**
   * Any role can write a logical message, so those with more bytes are skipped. None of Lockstep's
   * has so many.
   */
  public int largestMessage() {
    return hasForeignTopics() || commitsSynchronously() ? 32 << 20 : 2 << 20;
  }

  public Duration heartbeatInterval() {
    Duration interval = debezium.getHeartbeatInterval();
    // Beside foreign topics the setting is for the heartbeat topic, and must not slow the sink.
    return interval.isZero() || (hasForeignTopics() && interval.compareTo(DEFAULT_HEARTBEAT) > 0)
        ? DEFAULT_HEARTBEAT
        : interval;
  }

  /** Whether keys go to a converter that takes bytes, so that they must already be JSON. */
  public boolean writesRawKeys() {
    return settings.getString("key.converter", "").strip().endsWith(RAW_CONVERTER);
  }

  public boolean writesRawValues() {
    return settings
        .getString("value.converter", "")
        .strip()
        .matches(".*(" + RAW_CONVERTER + "|BinaryDataConverter)");
  }

  /** Whether the connector may change this publication, or will create it. */
  public boolean manages(Optional<Publication> found) {
    return (given.get(AUTOCREATE) != null && publicationMode().equals("filtered"))
        || (Set.of("filtered", "all_tables").contains(publicationMode())
            && found.map(each -> each.isKeptFor(slot())).orElse(true));
  }

  public boolean managesPublication(Connection source) throws SQLException {
    return manages(Publication.find(source, publication()));
  }

  public Sessions sessions() {
    return new SourceConnections(debezium).sessions();
  }

  public TableRules tables() {
    return new TableRules(debezium, settings, hasForeignTopics());
  }

  public ColumnRules columns() {
    return columns;
  }

  /** The role's password, or nothing. */
  public String password() {
    return settings.getString("database.password", "");
  }

  public static TableId id(QualifiedName table) {
    return new TableId(null, table.schema(), table.name());
  }
}
