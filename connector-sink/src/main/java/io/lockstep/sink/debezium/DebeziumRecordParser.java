package io.lockstep.sink.debezium;

import static java.util.Objects.requireNonNull;
import static java.util.Objects.requireNonNullElse;

import io.lockstep.protocol.KafkaPartition;
import io.lockstep.protocol.QualifiedName;
import io.lockstep.protocol.RecordType;
import io.lockstep.protocol.Row;
import io.lockstep.protocol.Stamp;
import io.lockstep.scheduler.debezium.DebeziumEvent;
import io.lockstep.scheduler.debezium.TransactionMarker;
import io.lockstep.sink.consume.StampReader;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import org.apache.kafka.common.record.TimestampType;
import org.apache.kafka.connect.sink.SinkRecord;
import org.jspecify.annotations.Nullable;

/** Reads what an unmodified Debezium wrote. One thread owns it. */
public final class DebeziumRecordParser {
  private static final int EVENT_BYTES = 320;

  /**
   * What a record may be. One that is none of these, such as a tombstone or a heartbeat, changes
   * nothing.
   */
  interface Listener {
    void marker(TransactionMarker marker);

    void event(DebeziumEvent event);

    void snapshotEnded();
  }

  private record Topic(PayloadReader keys, PayloadReader values) {}

  private final String stream;
  private final RowFormatCache formats;
  private final Map<String, Topic> topics = new HashMap<>();

  DebeziumRecordParser(String stream, RowFormatCache formats) {
    this.stream = stream;
    this.formats = formats;
  }

  /**
   * The {@code topic.prefix} of the connector that wrote a record, if the record says.
   *
   * @throws BrokenStreamException if it is not in Debezium's format
   */
  public static Optional<String> streamOf(SinkRecord record) {
    try {
      return record.value() == null
          ? Optional.empty()
          : Optional.ofNullable(metadataOf(new PayloadReader().open(record.value())))
              .map(EnvelopeMetadata::stream);
    } catch (IllegalArgumentException e) {
      throw StampReader.broken(record, requireNonNull(e.getMessage()));
    }
  }

  private static boolean isMarker(@Nullable Object value) {
    return PayloadReader.get(value, "status") != null
        && PayloadReader.names(value).contains("data_collections");
  }

  /** An envelope's metadata, or null for anything else that Debezium writes. */
  private static @Nullable EnvelopeMetadata metadataOf(PayloadReader.Document document) {
    if (document.metadata() != null) {
      return document.metadata();
    }
    Object value = document.payload();
    List<String> names = PayloadReader.names(value);
    if (value == null
        || isMarker(value)
        || names.equals(List.of("ts_ms"))
        || names.contains("aggregate_type")) {
      return null;
    }
    throw new IllegalArgumentException(
        "it has no header '"
            + Stamp.HEADER
            + "', and is not one of Debezium's envelopes either. If ExtractNewRecordState flattened it,"
            + " remove that from the connector's transforms. Otherwise make topics.regex match only the connector's topics");
  }

  /**
   * Reads a record.
   *
   * @throws BrokenStreamException if it cannot be used
   */
  void read(SinkRecord record, KafkaPartition partition, Listener listener) {
    Topic topic =
        topics.computeIfAbsent(
            partition.topic(), name -> new Topic(new PayloadReader(), new PayloadReader()));
    try {
      PayloadReader.Document document =
          record.value() == null ? null : topic.values().open(record.value());
      Object value = document == null ? null : document.payload();
      if (document != null && metadataOf(document) != null) {
        readEnvelope(record, partition, topic, document, listener);
      } else if (isMarker(value)) {
        listener.marker(marker(record, partition, value));
      }
    } catch (IllegalArgumentException | ClassCastException e) {
      boolean explained =
          e.getClass() == IllegalArgumentException.class
              && requireNonNullElse(e.getMessage(), "").contains(". ");
      throw StampReader.broken(
          record,
          explained
              ? requireNonNull(e.getMessage())
              : "it is not as Debezium writes it. Give the sink converters that read what Debezium's write, and the same binary.handling.mode");
    }
  }

  private static long millis(SinkRecord record) {
    if (record.timestampType() != TimestampType.CREATE_TIME) {
      throw new IllegalArgumentException(
          "its timestamp is not the producer's, which tells the connector's runs apart. Set message.timestamp.type=CreateTime on the topics");
    }
    return record.timestamp();
  }

  private static TransactionMarker marker(
      SinkRecord record, KafkaPartition partition, @Nullable Object value) {
    String id = String.valueOf(PayloadReader.get(value, "id"));
    int colon = id.indexOf(':');
    boolean ends = "END".equals(PayloadReader.get(value, "status"));
    return new TransactionMarker(
        partition,
        record.originalKafkaOffset(),
        millis(record),
        Long.parseLong(id.substring(0, Math.max(0, colon))),
        ends ? Long.parseLong(id.substring(colon + 1)) : 0,
        PayloadReader.number(value, "event_count"),
        PayloadReader.number(value, "ts_ms") * 1000);
  }

  private void readEnvelope(
      SinkRecord record,
      KafkaPartition partition,
      Topic topic,
      PayloadReader.Document document,
      Listener listener) {
    EnvelopeMetadata metadata = requireNonNull(document.metadata());
    if (!stream.equals(metadata.stream())) {
      throw new IllegalArgumentException(
          "it is from the source '%s', and others are from '%s'. Give each source a sink whose topics.regex matches only its topics"
              .formatted(metadata.stream(), stream));
    }
    String letter = metadata.op();
    long order = letter.equals("r") ? 0 : metadata.order();
    if (order == 0 && letter.equals("m")) {
      return;
    }
    if (order == 0 && !letter.equals("r")) {
      throw new IllegalArgumentException(
          "it does not say which transaction it is of. Set provide.transaction.metadata=true on Debezium;"
              + " records from before that need a JDBC sink, or a new load into new topics");
    }
    DebeziumEvent.Place place =
        new DebeziumEvent.Place(
            metadata.snapshot().equals("incremental") && order == 0 ? 0 : metadata.xid(),
            metadata.previous(),
            metadata.lsn(),
            order);
    listener.event(
        letter.equals("m")
            ? new DebeziumEvent(
                partition,
                record.originalKafkaOffset(),
                millis(record),
                place,
                RecordType.NOTE,
                0,
                true,
                null,
                null,
                EVENT_BYTES)
            : change(record, partition, topic, document, place, op(letter, record)));
    if (metadata.snapshot().equals("last")) {
      listener.snapshotEnded();
    }
  }

  private DebeziumEvent change(
      SinkRecord record,
      KafkaPartition partition,
      Topic topic,
      PayloadReader.Document document,
      DebeziumEvent.Place place,
      RecordType op) {
    QualifiedName table = requireNonNull(document.metadata()).table();
    List<String> key = key(record, topic);
    Object after = PayloadReader.get(document.payload(), "after");
    // Debezium sends a key change as a delete and a create, so a keyed update needs no old row.
    Object before =
        op == RecordType.UPDATE && !key.isEmpty()
            ? null
            : PayloadReader.get(document.payload(), "before");
    RowFormat format =
        formats.of(table, document.valueSchema(), after == null ? before : after, key);
    Row oldRow = format.row(before, false);
    Row newRow = format.row(after, place.order() != 0);
    return new DebeziumEvent(
        partition,
        record.originalKafkaOffset(),
        millis(record),
        place,
        op,
        format.id,
        !key.isEmpty(),
        oldRow,
        newRow,
        EVENT_BYTES + Row.heapBytes(oldRow) + Row.heapBytes(newRow));
  }

  private static List<String> key(SinkRecord record, Topic topic) {
    try {
      return record.key() == null ? List.of() : topic.keys().keyColumns(record.key());
    } catch (IllegalArgumentException e) {
      throw new IllegalArgumentException(
          "its key does not name its columns. Use JsonConverter or an Avro converter as Debezium's key.converter,"
              + " and give the sink one that reads it",
          e);
    }
  }

  private static RecordType op(String letter, SinkRecord record) {
    return switch (letter) {
      case "r" -> RecordType.INSERT;
      case "c" ->
          record.headers().lastWithName("__debezium.oldkey") == null
              ? RecordType.INSERT
              : RecordType.NEW_KEY;
      case "d" ->
          record.headers().lastWithName("__debezium.newkey") == null
              ? RecordType.DELETE
              : RecordType.OLD_KEY;
      case "u" -> RecordType.UPDATE;
      case "t" -> RecordType.TRUNCATE;
      default -> throw new IllegalArgumentException();
    };
  }
}
