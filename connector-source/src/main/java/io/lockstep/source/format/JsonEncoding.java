package io.lockstep.source.format;

import io.lockstep.protocol.QualifiedName;
import io.lockstep.protocol.Row;
import io.lockstep.source.config.SourceConfig;
import io.lockstep.source.publish.JsonText;
import io.lockstep.source.wal.WalMessage;
import java.util.List;
import org.apache.kafka.connect.data.Schema;
import org.apache.kafka.connect.data.SchemaAndValue;
import org.jspecify.annotations.Nullable;

/**
 * The bytes that {@code JsonConverter} without schemas would make of {@link StructEncoding}'s
 * structs, written directly, for {@code ByteArrayConverter}. What a unit's rows share is written
 * once. One thread owns it.
 */
final class JsonEncoding implements Encoding {
  private static final int KEPT_BUFFER_CHARS = 1 << 16;

  private final String sourceHead;
  private final String database;
  private StringBuilder out = new StringBuilder();

  // The parts of "source" and of the envelope's tail that were last written, and what they are for.
  private @Nullable Envelope previous;
  private String tableNames = "";
  private String beforeSequence = "";
  private String beforeLsn = "";
  private String afterLsn = "";
  private String times = "";

  JsonEncoding(SourceConfig config) {
    sourceHead =
        ",\"source\":{\"version\":"
            + JsonText.quote(io.debezium.connector.postgresql.Module.version())
            + ",\"connector\":\"postgresql\",\"name\":"
            + JsonText.quote(config.prefix());
    database = JsonText.quote(config.debezium().databaseName());
  }

  @Override
  public SchemaAndValue key(TableFormat table, Row values) {
    appendRow(table.key(), values);
    return finish();
  }

  @Override
  @SuppressWarnings("ReferenceEquality") // Instances are reused, and equals() is slow.
  public SchemaAndValue envelope(Envelope event) {
    if (previous == null || previous.table() != event.table()) {
      QualifiedName table = event.table().schema().table();
      tableNames =
          ",\"schema\":"
              + JsonText.quote(table.schema())
              + ",\"table\":"
              + JsonText.quote(table.name());
    }
    if (previous == null
        || previous.source() != event.source()
        || previous.table() != event.table()) {
      prepareSource(event.source());
    }
    if (previous == null || previous.nowMicros() != event.nowMicros()) {
      times = "\",\"ts_ms\":" + event.nowMicros() / 1000 + fineTimes(event.nowMicros()) + "}";
    }
    previous = event;
    out.append("{\"before\":");
    appendRow(event.table().columns(), event.before());
    out.append(",\"after\":");
    appendRow(event.table().columns(), event.after());
    String lsn = Long.toString(event.lsn());
    out.append(beforeSequence).append(lsn).append(beforeLsn).append(lsn).append(afterLsn);
    JsonText.append(out, event.transaction()).append(",\"op\":\"").append(event.op()).append(times);
    return finish();
  }

  private void prepareSource(SourceBlock source) {
    WalMessage.ReplicatedFrom origin = source.origin();
    beforeSequence =
        sourceHead
            + ",\"ts_ms\":"
            + source.micros() / 1000
            + ",\"snapshot\":\""
            + source.snapshot()
            + "\",\"db\":"
            + database
            + ",\"sequence\":\""
            + (source.previousCommit() == 0
                ? "[null,\\\""
                : "[\\\"" + source.previousCommit() + "\\\",\\\"");
    beforeLsn =
        "\\\"]\""
            + fineTimes(source.micros())
            + tableNames
            + ",\"txId\":"
            + (source.xid() == 0 ? "null" : Long.toString(source.xid()))
            + ",\"lsn\":";
    afterLsn =
        origin == null
            ? ",\"xmin\":null,\"origin\":null,\"origin_lsn\":null},\"transaction\":"
            : ",\"xmin\":null,\"origin\":"
                + JsonText.quote(origin.name())
                + ",\"origin_lsn\":"
                + origin.lsn()
                + "},\"transaction\":";
  }

  private static String fineTimes(long micros) {
    return ",\"ts_us\":" + micros + ",\"ts_ns\":" + micros * 1000;
  }

  private void appendRow(List<TableFormat.SentColumn> columns, @Nullable Row values) {
    if (values == null) {
      out.append("null");
      return;
    }
    out.append('{');
    for (int i = 0; i < columns.size(); i++) {
      TableFormat.SentColumn column = columns.get(i);
      String text = values.get(i);
      Schema.Type type = column.field().schema().type();
      out.append(i == 0 ? "" : ",").append(column.json());
      if (text != null && type == Schema.Type.STRING) {
        JsonText.appendQuoted(out, text);
      } else if (text != null && type == Schema.Type.BOOLEAN) {
        out.append(text.equals("t"));
      } else {
        out.append(text);
      }
    }
    out.append('}');
  }

  private SchemaAndValue finish() {
    SchemaAndValue bytes = JsonText.bytes(out);
    if (out.capacity() > KEPT_BUFFER_CHARS) {
      out = new StringBuilder();
    }
    out.setLength(0);
    return bytes;
  }
}
