package io.lockstep.source.publish;

import io.lockstep.protocol.ControlMessage;
import io.lockstep.protocol.packed.PackedFormat;
import io.lockstep.source.config.SourceConfig;
import java.util.List;
import org.apache.kafka.connect.data.Schema;
import org.apache.kafka.connect.data.SchemaAndValue;
import org.apache.kafka.connect.data.SchemaBuilder;
import org.apache.kafka.connect.data.Struct;
import org.jspecify.annotations.Nullable;

/**
 * Makes the records that are Lockstep's own and not Debezium's, in the form that the converters
 * take.
 */
final class OwnRecords {

  private static final Schema CONTROL_KEY =
      SchemaBuilder.struct()
          .name("io.lockstep.ControlKey")
          .field(ControlMessage.NAME_FIELD, Schema.STRING_SCHEMA)
          .build();

  /** A struct that StringConverter writes as JSON. */
  private static final class Printable extends Struct {
    Printable(Schema schema) {
      super(schema);
    }

    @Override
    public String toString() {
      return JsonText.append(new StringBuilder(), this).toString();
    }
  }

  private final String prefix;
  private final boolean rawKeys;
  private final boolean rawValues;
  private final boolean keyless;
  private final Schema control;
  private final Schema packed;

  OwnRecords(SourceConfig config) {
    this.prefix = config.prefix();
    this.rawKeys = config.writesRawKeys();
    this.rawValues = config.writesRawValues();
    // Transforms that are meant for the table topics meet these records too. They pass over a null
    // key, and fail on a value that lacks their field.
    this.keyless = config.hasForeignTopics();
    List<String> fields = config.hasForeignTopics() ? config.transformedFields() : List.of();
    this.control =
        padded(
            SchemaBuilder.struct()
                .name("io.lockstep.Control")
                .field(ControlMessage.NAME_FIELD, Schema.STRING_SCHEMA)
                .field(ControlMessage.BODY_FIELD, Schema.OPTIONAL_STRING_SCHEMA),
            fields);
    this.packed =
        padded(
            SchemaBuilder.struct()
                .name("io.lockstep.Packed")
                .field(PackedFormat.FIELD, Schema.BYTES_SCHEMA),
            fields);
  }

  private static Schema padded(SchemaBuilder struct, List<String> fields) {
    fields.stream()
        .filter(name -> struct.field(name) == null)
        .forEach(name -> struct.field(name, Schema.OPTIONAL_STRING_SCHEMA));
    return struct.build();
  }

  SchemaAndValue key(Struct key) {
    return encode(key, rawKeys);
  }

  SchemaAndValue value(Struct value) {
    return encode(value, rawValues);
  }

  private static SchemaAndValue encode(Struct struct, boolean raw) {
    return raw
        ? JsonText.bytes(JsonText.append(new StringBuilder(), struct))
        : new SchemaAndValue(struct.schema(), struct);
  }

  /** A message for the first partition of the topic {@code <topic.prefix>} and a suffix. */
  PendingRecord message(String topicSuffix, @Nullable String message) {
    Struct key = new Struct(CONTROL_KEY).put(ControlMessage.NAME_FIELD, prefix);
    Struct value =
        new Printable(control)
            .put(ControlMessage.NAME_FIELD, prefix)
            .put(ControlMessage.BODY_FIELD, message);
    int bytes = PendingRecord.OVERHEAD_BYTES + (message == null ? 0 : message.length());
    return new PendingRecord(
        prefix + topicSuffix,
        0,
        keyless ? SchemaAndValue.NULL : key(key),
        value(value),
        bytes,
        null,
        "");
  }

  /** A packed record. It has no key, so the producer spreads such records over the partitions. */
  PendingRecord packed(byte[] bytes) {
    SchemaAndValue value =
        rawValues
            ? new SchemaAndValue(Schema.OPTIONAL_BYTES_SCHEMA, bytes)
            : new SchemaAndValue(packed, new Printable(packed).put(PackedFormat.FIELD, bytes));
    return new PendingRecord(
        prefix + PackedFormat.TOPIC_SUFFIX,
        null,
        SchemaAndValue.NULL,
        value,
        PendingRecord.OVERHEAD_BYTES + bytes.length,
        null,
        "");
  }
}
