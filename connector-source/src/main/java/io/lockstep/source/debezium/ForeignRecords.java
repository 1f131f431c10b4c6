package io.lockstep.source.debezium;

import io.lockstep.source.config.SourceConfig;
import io.lockstep.source.publish.PendingRecord;
import io.lockstep.source.publish.Publisher;
import java.nio.ByteBuffer;
import java.util.Map;
import java.util.function.BiConsumer;
import org.apache.kafka.connect.data.Schema;
import org.apache.kafka.connect.data.SchemaAndValue;
import org.apache.kafka.connect.data.Struct;
import org.apache.kafka.connect.header.ConnectHeaders;
import org.apache.kafka.connect.json.JsonConverter;
import org.apache.kafka.connect.source.SourceRecord;
import org.jspecify.annotations.Nullable;

/** Hands Debezium's records to the publisher, in the form that the converters take. */
final class ForeignRecords {
  /** About how much memory an event's structs take beside its rows. */
  private static final int EVENT_BYTES = 2 * PendingRecord.OVERHEAD_BYTES;

  private final Publisher publisher;
  private final @Nullable JsonConverter keys;
  private final @Nullable JsonConverter values;

  ForeignRecords(SourceConfig config, Publisher publisher) {
    // A converter of bytes gets JSON, unless a transform is there to make bytes of the structs.
    boolean transformed = !config.settings().getString("transforms", "").isBlank();
    this.publisher = publisher;
    this.keys = config.writesRawKeys() && !transformed ? json(true) : null;
    this.values = config.writesRawValues() && !transformed ? json(false) : null;
  }

  private static JsonConverter json(boolean isKey) {
    JsonConverter converter = new JsonConverter();
    converter.configure(Map.of("schemas.enable", false, "replace.null.with.default", false), isKey);
    return converter;
  }

  /** Sends a record that has no row. */
  void send(SourceRecord record) {
    Object content =
        record.value() instanceof Struct value && value.schema().field("message") != null
            ? value.getStruct("message").get("content")
            : null;
    send(
        record,
        content instanceof ByteBuffer raw
            ? raw.remaining()
            : content instanceof String text ? text.length() : 0);
  }

  /** {@code rowBytes} is the size of its rows as text. */
  void send(SourceRecord record, int rowBytes) {
    later(record, rowBytes).run();
  }

  /** Makes the source offset wait for a record, and returns what sends it as it then is. */
  Runnable later(SourceRecord record, int rowBytes) {
    BiConsumer<PendingRecord, ConnectHeaders> reserved = publisher.reserveForeign();
    return () ->
        reserved.accept(
            new PendingRecord(
                record.topic(),
                record.kafkaPartition(),
                encode(keys, record.keySchema(), record.key()),
                encode(values, record.valueSchema(), record.value()),
                (int) Math.min(Integer.MAX_VALUE, EVENT_BYTES + 2L * rowBytes),
                null,
                ""),
            (ConnectHeaders) record.headers());
  }

  private static SchemaAndValue encode(
      @Nullable JsonConverter converter, @Nullable Schema schema, @Nullable Object value) {
    return converter == null || value == null
        ? new SchemaAndValue(converter == null ? schema : null, value)
        : new SchemaAndValue(
            Schema.OPTIONAL_BYTES_SCHEMA, converter.fromConnectData("", schema, value));
  }
}
