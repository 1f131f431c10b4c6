package io.lockstep.source.debezium;

import io.debezium.connector.postgresql.PostgresConnectorConfig;
import io.debezium.heartbeat.HeartbeatImpl;
import io.debezium.schema.SchemaFactory;
import io.debezium.util.Strings;
import io.lockstep.postgres.jdbc.SqlErrors;
import io.lockstep.source.time.Clock;
import java.sql.SQLException;
import java.time.Instant;
import org.apache.kafka.connect.data.Struct;
import org.apache.kafka.connect.source.SourceRecord;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** Writes Debezium's heartbeat topic, and runs {@code heartbeat.action.query}. */
final class Heartbeats {
  private static final Logger LOG = LoggerFactory.getLogger(Heartbeats.class);
  private static final String UNDEFINED_TABLE = "42P01";

  private final PostgresConnectorConfig settings;
  private final String topic;
  private final DebeziumCatalog catalog;
  private final ForeignRecords out;
  private final Clock.Timer due;

  Heartbeats(
      PostgresConnectorConfig settings,
      String topic,
      DebeziumCatalog catalog,
      ForeignRecords out,
      Clock clock) {
    this.settings = settings;
    this.topic = topic;
    this.catalog = catalog;
    this.out = out;
    this.due = clock.timer();
  }

  void sendIfDue() throws SQLException {
    if (settings.getHeartbeatInterval().isZero() || !due.isDue()) {
      return;
    }
    due.restart(settings.getHeartbeatInterval());
    Struct key =
        new Struct(SchemaFactory.get().heartbeatKeySchema(settings.schemaNameAdjuster()))
            .put(HeartbeatImpl.SERVER_NAME_KEY, settings.getLogicalName());
    Struct value =
        new Struct(SchemaFactory.get().heartbeatValueSchema(settings.schemaNameAdjuster()))
            .put("ts_ms", Instant.now().toEpochMilli());
    out.send(new SourceRecord(null, null, topic, 0, key.schema(), key, value.schema(), value));
    try {
      if (!Strings.isNullOrBlank(settings.getHeartbeatActionQuery())) {
        catalog.open().execute(settings.getHeartbeatActionQuery());
      }
    } catch (SQLException e) {
      // As in Debezium, only a missing table stops the task. A lost server ends the epoch by
      // itself.
      if (SqlErrors.state(e).equals(UNDEFINED_TABLE)) {
        throw e;
      }
      LOG.warn("heartbeat.action.query failed: {}", e.getMessage());
    }
  }
}
