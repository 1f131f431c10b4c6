package io.lockstep.source.config;

import io.debezium.config.Configuration;
import io.debezium.connector.postgresql.PostgresConnectorConfig;
import io.debezium.relational.TableId;
import io.lockstep.protocol.Name;
import java.nio.file.Path;
import java.time.Duration;
import java.util.Arrays;
import java.util.HashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Set;
import java.util.regex.Pattern;
import java.util.stream.Stream;
import org.apache.kafka.common.config.ConfigDef;
import org.jspecify.annotations.Nullable;

/** Debezium's settings, with the defaults that a replica needs, and ours. */
public final class SourceConfig {
  static final String UPDATE_COLUMNS = "update.columns";
  static final String STREAMING = "streaming";
  static final String NODE = "node.name";
  static final String SPOOL_BYTES = "streaming.spool.max.bytes";
  private static final String SPOOL_FOLDER = "streaming.spool.dir";
  private static final long DEFAULT_SPOOL_BYTES = 10L << 30;
  static final String AUTOCREATE = "publication.autocreate.mode";
  static final String SNAPSHOT_MODE = "snapshot.mode";

  /** The schema of Lockstep's own tables, which is never captured. */
  private static final String OWN_SCHEMA = "lockstep";

  private static final String RAW_CONVERTER = "ByteArrayConverter";
  private static final Duration DEFAULT_HEARTBEAT = Duration.ofSeconds(1);

  /** Where Debezium's default would fail, lose changes or publish too much. */
  private static final Map<String, String> DEFAULTS =
      Map.of("plugin.name", "pgoutput", "skipped.operations", "none", AUTOCREATE, "filtered");

  private static final Set<String> ENUMERATED =
      Set.of(
          "plugin.name",
          "skipped.operations",
          AUTOCREATE,
          SNAPSHOT_MODE,
          UPDATE_COLUMNS,
          STREAMING,
          "database.sslmode",
          "errors.tolerance");

  private final Map<String, String> given;
  private final Configuration settings;
  private final PostgresConnectorConfig debezium;

  public SourceConfig(Map<String, String> given) {
    this.given = given;
    this.settings = complete(given);
    this.debezium = new PostgresConnectorConfig(settings);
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

  /** Whether the user, and not the default, asked for the publication to follow the filters. */
  public boolean filtersPublicationExplicitly() {
    return given.get(AUTOCREATE) != null && publicationMode().equals("filtered");
  }

  public PostgresConnectorConfig.SnapshotMode snapshotMode() {
    return debezium.getSnapshotMode();
  }

  public boolean sendsChangedColumnsOnly() {
    return settings.getString(UPDATE_COLUMNS, "all").equals("changed");
  }

  /** This database's name among several writable ones, or nothing. */
  public String node() {
    return settings.getString(NODE, "").strip();
  }

  public boolean streamsInProgress() {
    return settings.getString(STREAMING, "off").equals("parallel");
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

  /** The most that the producer sends at once, if this config says. */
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
  public boolean captures(Name table, List<Name> ancestors) {
    List<Name> family = Stream.concat(Stream.of(table), ancestors.stream()).toList();
    if (table.schema().equals(OWN_SCHEMA)) {
      return false;
    }
    return debezium.tableIncludeList() != null
        ? family.stream().anyMatch(this::passes)
        : family.stream().allMatch(this::passes);
  }

  private boolean passes(Name table) {
    return debezium.getTableFilters().dataCollectionFilter().isIncluded(id(table));
  }

  public boolean captures(Name table, String column) {
    return debezium.getColumnFilter().matches(null, table.schema(), table.name(), column);
  }

  /** Whether the initial load copies a captured table's rows. */
  public boolean loads(Name table) {
    List<String> patterns = debezium.getDataCollectionsToBeSnapshotted();
    return patterns.isEmpty()
        || patterns.stream()
            .anyMatch(
                pattern ->
                    Pattern.compile(pattern.strip(), Pattern.CASE_INSENSITIVE)
                        .matcher(id(table).identifier())
                        .matches());
  }

  /** The query that the user gave for a table's rows in a snapshot. */
  public @Nullable String snapshotQuery(Name table) {
    return debezium.getSnapshotSelectOverridesByTable().get(id(table));
  }

  /** Differs between two configs if they may capture different tables. */
  public String tableFilters() {
    return Arrays.asList(
            debezium.schemaIncludeList(),
            debezium.schemaExcludeList(),
            debezium.tableIncludeList(),
            debezium.tableExcludeList(),
            publication())
        .toString();
  }

  public static TableId id(Name table) {
    return new TableId(null, table.schema(), table.name());
  }
}
