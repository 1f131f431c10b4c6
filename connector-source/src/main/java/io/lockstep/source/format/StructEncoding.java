package io.lockstep.source.format;

import static java.util.Objects.requireNonNull;

import io.lockstep.protocol.QualifiedName;
import io.lockstep.protocol.Row;
import io.lockstep.source.config.SourceConfig;
import java.util.List;
import org.apache.kafka.connect.data.Field;
import org.apache.kafka.connect.data.Schema;
import org.apache.kafka.connect.data.SchemaAndValue;
import org.apache.kafka.connect.data.Struct;

/** Connect structs with Debezium's schemas, for any converter and any transform. */
final class StructEncoding implements Encoding {
  private final SourceConfig config;

  StructEncoding(SourceConfig config) {
    this.config = config;
  }

  @Override
  public SchemaAndValue key(TableFormat table, Row values) {
    return withSchema(struct(requireNonNull(table.keySchema()), table.key(), values));
  }

  @Override
  public SchemaAndValue envelope(Envelope event) {
    TableFormat table = event.table();
    Struct envelope = new Struct(table.envelopeSchema());
    if (event.before() != null) {
      envelope.put("before", struct(table.rowSchema(), table.columns(), event.before()));
    }
    if (event.after() != null) {
      envelope.put("after", struct(table.rowSchema(), table.columns(), event.after()));
    }
    envelope
        .put("source", source(event))
        .put("transaction", event.transaction())
        .put("op", String.valueOf(event.op()));
    return withSchema(putTimes(envelope, event.nowMicros()));
  }

  private static SchemaAndValue withSchema(Struct struct) {
    return new SchemaAndValue(struct.schema(), struct);
  }

  private Struct source(Envelope event) {
    SourceBlock source = event.source();
    QualifiedName table = event.table().schema().table();
    Struct struct =
        new Struct(event.table().envelopeSchema().field("source").schema())
            .put("version", io.debezium.connector.postgresql.Module.version())
            .put("connector", "postgresql")
            .put("name", config.prefix())
            .put("snapshot", source.snapshot())
            .put("db", config.debezium().databaseName())
            .put("sequence", source.sequencePrefix() + event.lsn() + "\"]")
            .put("schema", table.schema())
            .put("table", table.name())
            .put("txId", source.xid() == 0 ? null : source.xid())
            .put("lsn", event.lsn());
    if (source.origin() != null) {
      struct.put("origin", source.origin().name()).put("origin_lsn", source.origin().lsn());
    }
    return putTimes(struct, source.micros());
  }

  private static Struct putTimes(Struct struct, long micros) {
    return struct.put("ts_ms", micros / 1000).put("ts_us", micros).put("ts_ns", micros * 1000);
  }

  private static Struct struct(Schema schema, List<TableFormat.SentColumn> columns, Row values) {
    Struct struct = new Struct(schema);
    for (int i = 0; i < columns.size(); i++) {
      String text = values.get(i);
      if (text != null) {
        Field field = columns.get(i).field();
        struct.put(field, typed(field.schema().type(), text));
      }
    }
    return struct;
  }

  private static Object typed(Schema.Type type, String text) {
    return switch (type) {
      case BOOLEAN -> text.equals("t");
      case INT16 -> Short.valueOf(text);
      case INT32 -> Integer.valueOf(text);
      case INT64 -> Long.valueOf(text);
      default -> text;
    };
  }
}
