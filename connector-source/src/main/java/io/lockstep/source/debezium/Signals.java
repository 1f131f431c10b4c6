package io.lockstep.source.debezium;

import static java.util.Objects.requireNonNullElse;

import io.debezium.connector.postgresql.PostgresConnectorConfig;
import io.debezium.document.Document;
import io.debezium.document.DocumentReader;
import io.debezium.pipeline.signal.SignalRecord;
import io.debezium.pipeline.signal.actions.snapshotting.ExecuteSnapshot;
import io.debezium.pipeline.signal.channels.KafkaSignalChannel;
import io.debezium.relational.TableId;
import io.debezium.text.ParsingException;
import io.lockstep.protocol.QualifiedName;
import io.lockstep.protocol.Row;
import io.lockstep.source.catalog.PublishedTable;
import io.lockstep.source.catalog.PublishedTableReader;
import io.lockstep.source.config.SourceConfig;
import io.lockstep.source.schema.CapturedTables;
import io.lockstep.source.time.Clock;
import java.io.IOException;
import java.sql.SQLException;
import java.util.List;
import java.util.regex.Pattern;
import org.apache.kafka.common.KafkaException;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Turns Debezium's {@code execute-snapshot} signals, from its table or its topic, into reloads. The
 * capture thread owns it.
 */
final class Signals implements AutoCloseable {
  private static final Logger LOG = LoggerFactory.getLogger(Signals.class);

  private final PostgresConnectorConfig settings;
  private final CapturedTables captured;
  private final PublishedTableReader catalog;
  private final Clock.Timer due;
  private final boolean readsTable;
  private final boolean readsTopic;
  private @Nullable KafkaSignalChannel topic;

  Signals(
      PostgresConnectorConfig settings,
      CapturedTables captured,
      PublishedTableReader catalog,
      Clock clock) {
    this.settings = settings;
    this.captured = captured;
    this.catalog = catalog;
    this.due = clock.timer();
    this.readsTable =
        settings.getEnabledChannels().contains("source")
            && !settings.getSignalingDataCollectionIds().isEmpty();
    this.readsTopic = settings.getEnabledChannels().contains(KafkaSignalChannel.CHANNEL_NAME);
  }

  /**
   * Takes an insert, which is a signal if it is into the signal table. Its columns are the id, the
   * type and the data.
   */
  void onInsert(QualifiedName table, Row row) throws SQLException {
    if (readsTable && row.size() == 3 && settings.isSignalDataCollection(SourceConfig.id(table))) {
      accept(row.get(0), row.get(1), row.get(2));
    }
  }

  void pollIfDue() throws SQLException {
    if (!readsTopic || !due.isDue()) {
      return;
    }
    due.restart(settings.getSignalPollInterval());
    List<SignalRecord> signals = List.of();
    try {
      if (topic == null) {
        KafkaSignalChannel opened = new KafkaSignalChannel();
        opened.init(settings);
        topic = opened;
      }
      signals = topic.read();
    } catch (RuntimeException e) {
      LOG.warn(
          "Cannot read the signal topic, or a signal in it. Check the settings under signal.kafka and signal.consumer: {}",
          e.toString());
    }
    for (SignalRecord signal : signals) {
      accept(signal.getId(), signal.getType(), signal.getData());
    }
  }

  /**
   * Whoever can write a signal must not be able to stop the stream, so one that cannot be used is
   * only logged.
   */
  private void accept(@Nullable String id, @Nullable String type, @Nullable String json)
      throws SQLException {
    if (!ExecuteSnapshot.NAME.equals(type)) {
      LOG.info(
          "Signal {} has the type {}, and only {} is acted on", id, type, ExecuteSnapshot.NAME);
      return;
    }
    try {
      Document data = DocumentReader.defaultReader().read(requireNonNullElse(json, "{}"));
      List<String> asked =
          requireNonNullElse(ExecuteSnapshot.getDataCollections(data).collections(), List.of());
      List<PublishedTable> tables =
          catalog.tables().stream()
              .filter(
                  table ->
                      table.nameAndAncestors().stream()
                          .anyMatch(
                              name -> asked.stream().anyMatch(pattern -> names(pattern, name))))
              .toList();
      for (PublishedTable table : tables) {
        captured.resent().add(table.oid());
        captured.request(table.oid());
      }
      LOG.info(
          "Signal {} reloads {}{}",
          id,
          tables.stream().map(PublishedTable::name).toList(),
          data.has("additional-conditions") ? ", whole: a reload has no conditions" : "");
    } catch (IOException | IllegalArgumentException | ClassCastException | ParsingException e) {
      LOG.warn(
          "Signal {} is passed over, since its data is not JSON with patterns in data-collections: {}",
          id,
          e.getMessage());
    }
  }

  private static boolean names(String pattern, QualifiedName table) {
    TableId id = SourceConfig.id(table);
    return pattern.contains("\"")
        ? id.equals(TableId.parse(pattern, false))
        : Pattern.compile(pattern, Pattern.CASE_INSENSITIVE).matcher(id.identifier()).matches();
  }

  @Override
  public void close() {
    if (topic != null) {
      // The consumer would refuse to commit and to close on an interrupted thread.
      boolean interrupted = Thread.interrupted();
      try {
        topic.close();
      } catch (KafkaException e) {
        LOG.warn("Cannot commit the signal topic's offset: {}", e.getMessage());
      } finally {
        if (interrupted) {
          Thread.currentThread().interrupt();
        }
      }
    }
  }
}
