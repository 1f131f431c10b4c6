package io.lockstep.source.config;

import io.debezium.config.Configuration;
import io.debezium.connector.postgresql.PostgresConnectorConfig;
import io.debezium.relational.TableId;
import io.lockstep.postgres.catalog.Publication;
import io.lockstep.postgres.catalog.PublishableTable;
import io.lockstep.postgres.jdbc.PostgresUrl;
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
import java.util.Objects;
import java.util.Optional;
import java.util.Properties;
import java.util.Set;
import java.util.function.Function;
import java.util.regex.Pattern;
import java.util.stream.Stream;
import org.apache.kafka.common.config.ConfigDef;

/** The source's settings: Debezium's, with defaults fit for a replica, and Lockstep's own. */
public final class SourceConfig {
  static final String UPDATE_COLUMNS = "update.columns";
  public static final String FORMAT = "topic.format";
  static final String BULK_BYTES = "bulk.read.min.bytes";
  private static final long DEFAULT_BULK_BYTES = 16L << 20;
  static final String STAGE_BYTES = "reload.stage.min.bytes";
  private static final long DEFAULT_STAGE_BYTES = 8L << 20;
  static final String STREAMING = "streaming";
  static final String NODE = "node.name";
  public static final String CAPTURE = "schema.capture";
  public static final String SIGNING_KEY = "schema.signing.key";
  public static final String CAPTURE_BESIDE = "schema.capture.beside.publications";
  static final String SPOOL_BYTES = "streaming.spool.max.bytes";
  private static final String IGNORE_BUILTIN = "table.ignore.builtin";
  private static final String SPOOL_FOLDER = "streaming.spool.dir";
  private static final long DEFAULT_SPOOL_BYTES = 10L << 30;
  static final String AUTOCREATE = "publication.autocreate.mode";
  static final String SNAPSHOT_MODE = "snapshot.mode";
  public static final String FAILOVER = "slot.failover";

  /** The schema of Lockstep's own tables, which is never captured. */
  private static final String OWN_SCHEMA = "lockstep";

  /** The tables that pg_repack works in. They last minutes, and have types that a target lacks. */
  private static final Pattern REPACK_TABLE = Pattern.compile("repack\\.[a-z]+_\\d+");

  private static final String RAW_CONVERTER = "ByteArrayConverter";
  private static final Duration DEFAULT_HEARTBEAT = Duration.ofSeconds(1);

  /**
   * Replaces those of Debezium's defaults that would fail, lose changes, publish too much or load
   * slowly.
   */
  private static final Map<String, String> DEFAULTS =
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
          CAPTURE,
          "database.sslmode",
          "errors.tolerance");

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

  public SourceConfig(Map<String, String> given) {
    this.given = given;
    this.settings = complete(given);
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
    return Configuration.from(all);
  }

  public static ConfigDef definition() {
    ConfigDef definition = new ConfigDef();
    for (ConfigDef.ConfigKey key : PostgresConnectorConfig.configDef().configKeys().values()) {
      String ours = DEFAULTS.get(key.name);
      if (ours == null) {
        definition.define(key);
      } else {
        definition.define(key.name, key.type, ours, key.importance, key.documentation);
      }
    }
    return definition
        .define(
            FORMAT,
            ConfigDef.Type.STRING,
            "keyed",
            ConfigDef.Importance.HIGH,
            "'keyed' for Debezium's events on a topic for each table, or 'packed' for binary records of many rows, which are faster and which only Lockstep's sink reads.")
        .define(
            BULK_BYTES,
            ConfigDef.Type.LONG,
            DEFAULT_BULK_BYTES,
            ConfigDef.Importance.LOW,
            "From this much WAL on, a backlog is read with queries on a temporary copy of the slot. 0 always streams.")
        .define(
            STAGE_BYTES,
            ConfigDef.Type.LONG,
            DEFAULT_STAGE_BYTES,
            ConfigDef.Importance.LOW,
            "From this size of its tables on, a reload is staged on the target while the stream goes on. With 0 the stream always waits for a reload.")
        .define(
            JoinTopics.SETTING,
            ConfigDef.Type.STRING,
            "",
            ConfigDef.Importance.LOW,
            "Makes this copy of a running source connector only load the sink that has the same join.name, which then goes on with the running one's stream.")
        .define(
            UPDATE_COLUMNS,
            ConfigDef.Type.STRING,
            "all",
            ConfigDef.Importance.LOW,
            "'all', or 'changed' for an update of a table with replica identity FULL to carry only its key and the columns that changed.")
        .define(
            STREAMING,
            ConfigDef.Type.STRING,
            "off",
            ConfigDef.Importance.MEDIUM,
            "'off', or 'parallel' for the sink to apply a large transaction while it is still running.")
        .define(
            NODE,
            ConfigDef.Type.STRING,
            "",
            ConfigDef.Importance.MEDIUM,
            "This database's name among several writable ones. What sinks apply here from the others is then not passed on.")
        .define(
            CAPTURE,
            ConfigDef.Type.BOOLEAN,
            false,
            ConfigDef.Importance.HIGH,
            "Installs event triggers on the source, and sends every change of its schema, for a sink with schema.evolution=full.")
        .define(
            SIGNING_KEY,
            ConfigDef.Type.PASSWORD,
            "",
            ConfigDef.Importance.HIGH,
            "With schema.capture, the secret that schema changes are signed with. The sink needs the same.")
        .define(
            CAPTURE_BESIDE,
            ConfigDef.Type.LIST,
            "",
            ConfigDef.Importance.LOW,
            "Publications of all tables whose subscribers are ready for the table lockstep.schema_log.")
        .define(
            SPOOL_FOLDER,
            ConfigDef.Type.STRING,
            "",
            ConfigDef.Importance.LOW,
            "Where transactions in progress are kept. The default is Java's temporary folder.")
        .define(
            SPOOL_BYTES,
            ConfigDef.Type.LONG,
            DEFAULT_SPOOL_BYTES,
            ConfigDef.Importance.LOW,
            "How much of that disk they may take together.");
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

  public boolean packs() {
    return settings.getString(FORMAT, "keyed").equals("packed");
  }

  /**
   * The least backlog that is read in bulk, or 0 if none is. A query would not see transactions in
   * progress.
   */
  public long leastBulkBytes() {
    return streamsInProgress()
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
        && Stream.of(NODE, "transforms").allMatch(key -> settings.getString(key, "").isBlank());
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

  /** Whether every table is captured, whatever its name. */
  public boolean capturesEveryTable() {
    return Stream.of(
            debezium.schemaIncludeList(),
            debezium.schemaExcludeList(),
            debezium.tableIncludeList(),
            debezium.tableExcludeList())
        .allMatch(Objects::isNull);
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
    return settings.getBoolean(PostgresConnectorConfig.CREATE_FAIL_OVER_SLOT);
  }

  /** The producer's max.request.size if this config overrides it, or else no limit. */
  public long largestRecord() {
    return settings.getLong("producer.override.max.request.size", Long.MAX_VALUE);
  }

  public Duration heartbeatInterval() {
    Duration interval = debezium.getHeartbeatInterval();
    return interval.isZero() ? DEFAULT_HEARTBEAT : interval;
  }

  /** Whether keys go to a converter that takes bytes, so that they must already be JSON. */
  public boolean writesRawKeys() {
    return settings.getString("key.converter", "").strip().endsWith(RAW_CONVERTER);
  }

  public boolean writesRawValues() {
    return settings.getString("value.converter", "").strip().endsWith(RAW_CONVERTER);
  }

  /** Whether the filters take a table. A partition goes with the tables that it is part of. */
  public boolean captures(QualifiedName table, List<QualifiedName> ancestors) {
    List<QualifiedName> family = Stream.concat(Stream.of(table), ancestors.stream()).toList();
    if (Set.of(OWN_SCHEMA, "information_schema").contains(table.schema())
        || REPACK_TABLE.matcher(id(table).identifier()).matches()) {
      return false;
    }
    return debezium.tableIncludeList() != null
        ? family.stream().anyMatch(this::passes)
        : family.stream().allMatch(this::passes);
  }

  /** Whether a table is logged and passes the filters. */
  public boolean captures(PublishableTable table) {
    return table.logged() && captures(table.name(), table.ancestors()) && !leavesToPostgis(table);
  }

  private boolean passes(QualifiedName table) {
    return debezium.getTableFilters().dataCollectionFilter().isIncluded(id(table));
  }

  public List<PublishableTable> capturedTables(Connection source) throws SQLException {
    return PublishableTable.all(source).stream().filter(this::captures).toList();
  }

  /**
   * Whether a table is PostGIS's {@code spatial_ref_sys}, and is left out although it passes the
   * filters.
   */
  public boolean leavesToPostgis(PublishableTable table) {
    return table.postgis() && leavesOutSpatialRefSys() && captures(table.name(), List.of());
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

  /**
   * Sessions on the source. Their commits wait for no synchronous standby, since that may be this
   * connector.
   */
  public Sessions sessions() {
    Properties properties = debezium.getJdbcConfig().asProperties();
    properties.putIfAbsent("ApplicationName", "lockstep source");
    properties.putIfAbsent("loginTimeout", "20");
    properties.putIfAbsent("socketTimeout", "75");
    return new Sessions(
        PostgresUrl.of(
            properties.getProperty("hostname"),
            properties.getProperty("port", "5432"),
            debezium.databaseName()),
        properties,
        "SET DateStyle = 'ISO, YMD'; SET lock_timeout = 0; SET synchronous_commit = local");
  }

  /**
   * Whether PostGIS's own {@code spatial_ref_sys}, which the extension fills on a target too, is
   * left out.
   */
  public boolean leavesOutSpatialRefSys() {
    return settings.getBoolean(IGNORE_BUILTIN, true);
  }

  public ColumnRules columns() {
    return columns;
  }

  /** The role's password, or nothing. */
  public String password() {
    return settings.getString("database.password", "");
  }

  /** Whether the initial load copies a captured table's rows, given its name and its ancestors'. */
  public boolean loads(List<QualifiedName> names) {
    List<String> patterns = debezium.getDataCollectionsToBeSnapshotted();
    return patterns.isEmpty()
        || patterns.stream()
            .map(pattern -> Pattern.compile(pattern.strip(), Pattern.CASE_INSENSITIVE))
            .anyMatch(
                pattern ->
                    names.stream()
                        .anyMatch(name -> pattern.matcher(id(name).identifier()).matches()));
  }

  /** Finds the query that the user gave for a table's rows in a snapshot. */
  public Function<QualifiedName, Optional<String>> snapshotQueries() {
    var queries = debezium.getSnapshotSelectOverridesByTable();
    return table -> Optional.ofNullable(queries.get(id(table)));
  }

  /** The table filters and the publication's name as text, to detect a change in them. */
  public String tableFilters() {
    return Arrays.asList(
            debezium.schemaIncludeList(),
            debezium.schemaExcludeList(),
            debezium.tableIncludeList(),
            debezium.tableExcludeList(),
            publication())
        .toString();
  }

  public static TableId id(QualifiedName table) {
    return new TableId(null, table.schema(), table.name());
  }
}
