package io.lockstep.source.config;

import io.debezium.connector.postgresql.PostgresConnectorConfig;
import io.lockstep.protocol.JoinTopics;
import org.apache.kafka.common.config.ConfigDef;

/** The settings as Connect lists them: Debezium's, and then Lockstep's own. */
public final class SourceConfigDef {
  private SourceConfigDef() {}

  public static ConfigDef definition() {
    ConfigDef definition = new ConfigDef();
    for (ConfigDef.ConfigKey key : PostgresConnectorConfig.configDef().configKeys().values()) {
      String ours = SourceConfig.DEFAULTS.get(key.name);
      if (ours == null) {
        definition.define(key);
      } else {
        definition.define(key.name, key.type, ours, key.importance, key.documentation);
      }
    }
    return definition
        .define(
            SourceConfig.FORMAT,
            ConfigDef.Type.STRING,
            "keyed",
            ConfigDef.Importance.HIGH,
            "'keyed' for an event with text values on a topic for each table; 'packed' for binary records of many rows, which are faster and which only Lockstep's sink reads; or 'debezium' for stock Debezium's records, with packed ones beside them.")
        .define(
            SourceConfig.BULK_BYTES,
            ConfigDef.Type.LONG,
            SourceConfig.DEFAULT_BULK_BYTES,
            ConfigDef.Importance.LOW,
            "From this much WAL on, a backlog is read with queries on a temporary copy of the slot. 0 always streams.")
        .define(
            SourceConfig.STAGE_BYTES,
            ConfigDef.Type.LONG,
            SourceConfig.DEFAULT_STAGE_BYTES,
            ConfigDef.Importance.LOW,
            "From this size of its tables on, a reload is staged on the target while the stream goes on. With 0 the stream always waits for a reload.")
        .define(
            JoinTopics.SETTING,
            ConfigDef.Type.STRING,
            "",
            ConfigDef.Importance.LOW,
            "Makes this copy of a running source connector only load the sink that has the same join.name, which then goes on with the running one's stream.")
        .define(
            SourceConfig.UPDATE_COLUMNS,
            ConfigDef.Type.STRING,
            "all",
            ConfigDef.Importance.LOW,
            "'all', or 'changed' for an update of a table with replica identity FULL to carry only its key and the columns that changed.")
        .define(
            SourceConfig.STREAMING,
            ConfigDef.Type.STRING,
            "off",
            ConfigDef.Importance.MEDIUM,
            "'off', or 'parallel' for the sink to apply a large transaction while it is still running.")
        .define(
            SourceConfig.NODE,
            ConfigDef.Type.STRING,
            "",
            ConfigDef.Importance.MEDIUM,
            "This database's name among several writable ones. What sinks apply here from the others is then not passed on.")
        .define(
            SourceConfig.COMMIT_MODE,
            ConfigDef.Type.STRING,
            "asynchronous",
            ConfigDef.Importance.MEDIUM,
            "'asynchronous', or 'synchronous' for one of several writable nodes that never commit a conflict. Its sink needs the same.")
        .define(
            SourceConfig.CAPTURE,
            ConfigDef.Type.BOOLEAN,
            false,
            ConfigDef.Importance.HIGH,
            "Installs event triggers on the source, and sends every change of its schema, for a sink with schema.evolution=full.")
        .define(
            SourceConfig.SIGNING_KEY,
            ConfigDef.Type.PASSWORD,
            "",
            ConfigDef.Importance.HIGH,
            "With schema.capture, the secret that schema changes are signed with. The sink needs the same.")
        .define(
            SourceConfig.CAPTURE_BESIDE,
            ConfigDef.Type.LIST,
            "",
            ConfigDef.Importance.LOW,
            "Publications of all tables whose subscribers are ready for the table lockstep.schema_log.")
        .define(
            SourceConfig.SPOOL_FOLDER,
            ConfigDef.Type.STRING,
            "",
            ConfigDef.Importance.LOW,
            "Where transactions in progress are kept. The default is Java's temporary folder.")
        .define(
            SourceConfig.SPOOL_BYTES,
            ConfigDef.Type.LONG,
            SourceConfig.DEFAULT_SPOOL_BYTES,
            ConfigDef.Importance.LOW,
            "How much of that disk they may take together.");
  }
}
