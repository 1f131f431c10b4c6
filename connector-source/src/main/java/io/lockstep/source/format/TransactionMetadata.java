package io.lockstep.source.format;

import io.debezium.schema.SchemaFactory;
import io.debezium.schema.SchemaNameAdjuster;
import io.lockstep.protocol.QualifiedName;
import io.lockstep.source.config.SourceConfig;
import io.lockstep.source.wal.WalMessage;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import org.apache.kafka.connect.data.Schema;
import org.apache.kafka.connect.data.Struct;

/**
 * Debezium's BEGIN and END events and transaction blocks for one transaction. Our sink needs none.
 */
final class TransactionMetadata {
  private static final Schema KEY =
      SchemaFactory.get().transactionKeySchema(SchemaNameAdjuster.NO_OP);
  private static final Schema VALUE =
      SchemaFactory.get().transactionValueSchema(SchemaNameAdjuster.NO_OP);
  private static final Schema BLOCK = SchemaFactory.get().transactionBlockSchema();

  private final String id;
  private final long millis;
  private final Map<QualifiedName, Long> counts = new LinkedHashMap<>();
  private long total;

  TransactionMetadata(WalMessage.Begin begin) {
    this.id = begin.xid() + ":" + begin.commitLsn();
    this.millis = begin.micros() / 1000;
  }

  boolean isEmpty() {
    return total == 0;
  }

  /** Counts an event, and returns its block. */
  Struct next(QualifiedName table) {
    return new Struct(BLOCK)
        .put("id", id)
        .put("total_order", ++total)
        .put("data_collection_order", counts.merge(table, 1L, Long::sum));
  }

  Struct key() {
    return new Struct(KEY).put("id", id);
  }

  Struct begin() {
    return new Struct(VALUE).put("status", "BEGIN").put("id", id).put("ts_ms", millis);
  }

  Struct end() {
    Schema count = VALUE.field("data_collections").schema().valueSchema();
    List<Struct> tables =
        counts.entrySet().stream()
            .map(
                each ->
                    new Struct(count)
                        .put("data_collection", SourceConfig.id(each.getKey()).identifier())
                        .put("event_count", each.getValue()))
            .toList();
    return begin().put("status", "END").put("event_count", total).put("data_collections", tables);
  }
}
