package io.lockstep.source.format;

import static java.nio.charset.StandardCharsets.UTF_8;
import static java.util.Objects.requireNonNull;

import io.lockstep.protocol.RecordType;
import io.lockstep.protocol.Row;
import io.lockstep.protocol.RowEvent;
import io.lockstep.source.config.SourceConfig;
import io.lockstep.source.publish.PendingRecord;
import io.lockstep.source.publish.Publisher;
import io.lockstep.source.time.Clock;
import io.lockstep.source.wal.WalMessage;
import java.util.List;
import java.util.Map;
import org.apache.kafka.connect.data.Schema;
import org.apache.kafka.connect.data.SchemaAndValue;
import org.apache.kafka.connect.data.Struct;
import org.jspecify.annotations.Nullable;

/** Turns row changes into Debezium's events, a record for each, on their tables' topics. */
public final class KeyedEmitter implements ChangeEmitter {
  private static final int CLOCK_READ_EVERY = 64;

  private final Publisher publisher;
  private final Clock clock;
  private final Encoding keys;
  private final Encoding values;
  private final boolean tombstones;
  private final @Nullable String transactionTopic;
  private final String placeholder;
  private SourceBlock source = new SourceBlock(0, 0, 0, null);
  private @Nullable TransactionMetadata transaction;
  private long previousCommit;
  private long nowMicros;
  private int sinceClockRead;

  public KeyedEmitter(SourceConfig config, Publisher publisher, Clock clock) {
    this.clock = clock;
    this.keys = encoding(config, config.writesRawKeys());
    this.values = encoding(config, config.writesRawValues());
    this.publisher = publisher;
    this.tombstones = config.debezium().isEmitTombstoneOnDelete();
    this.transactionTopic =
        config.debezium().shouldProvideTransactionMetadata()
            ? new TopicNames(config).transactionTopic()
            : null;
    this.placeholder = new String(config.debezium().getUnavailableValuePlaceholder(), UTF_8);
  }

  private static Encoding encoding(SourceConfig config, boolean raw) {
    return raw ? new JsonEncoding(config) : new StructEncoding(config);
  }

  @Override
  public void begin(WalMessage.Begin begin) {
    publisher.beginTransaction(begin);
    source = new SourceBlock(begin.xid(), begin.micros(), previousCommit, null);
    transaction = transactionTopic == null ? null : new TransactionMetadata(begin);
    sinceClockRead = 0;
  }

  @Override
  public void replicatedFrom(WalMessage.ReplicatedFrom origin) {
    source = new SourceBlock(source.xid(), source.micros(), previousCommit, origin);
  }

  @Override
  public void commit(WalMessage.Commit commit) {
    if (transaction != null && !transaction.isEmpty()) {
      boundary(transaction, transaction.end());
    }
    transaction = null;
    previousCommit = commit.endLsn();
    publisher.end();
  }

  @Override
  public void beginSnapshot() {
    source = new SourceBlock(0, clock.micros(), 0, null);
    sinceClockRead = 0;
  }

  @Override
  public void read(TableFormat table, long lsn, Row row) {
    add(
        table,
        'r',
        lsn,
        key(table, RowEvents.key(table, row, null)),
        RowEvents.read(table, row),
        null);
  }

  @Override
  public StagedEvents beginStaging() {
    return new KeyedStagedEvents(this, publisher);
  }

  @Override
  public void truncate(List<TableFormat> tables, long lsn) {
    tables.forEach(table -> publisher.describeOnce(table.schemaId(), table.description()));
    for (TableFormat table : tables) {
      publisher.add(
          record(table, 't', lsn, SchemaAndValue.NULL, null, null),
          RecordType.TRUNCATE,
          table.schemaId(),
          List.of());
    }
  }

  @Override
  public void change(TableFormat table, WalMessage.RowChange change, String version) {
    publisher.describeOnce(table.schemaId(), table.description());
    RowEvent event = RowEvents.of(table, change, placeholder, version);
    Row before = change.before();
    Row after = change.after();
    if (after == null) {
      delete(table, change.lsn(), RowEvents.key(table, requireNonNull(before), null), event, null);
      return;
    }
    Row key = RowEvents.key(table, after, before);
    if (before != null && RowEvents.changesKey(table, before, after)) {
      Row oldKey = RowEvents.key(table, before, null);
      delete(
          table,
          change.lsn(),
          oldKey,
          new RowEvent(RecordType.OLD_KEY, table.schemaId(), event.before(), null, ""),
          keyHeader("__debezium.newkey", table, key));
      add(
          table,
          'c',
          change.lsn(),
          key(table, key),
          new RowEvent(RecordType.NEW_KEY, table.schemaId(), null, event.after(), version),
          keyHeader("__debezium.oldkey", table, oldKey));
    } else {
      add(
          table,
          event.op() == RecordType.INSERT ? 'c' : 'u',
          change.lsn(),
          key(table, key),
          event,
          null);
    }
  }

  private void delete(
      TableFormat table,
      long lsn,
      Row keyValues,
      RowEvent event,
      Map.@Nullable Entry<String, SchemaAndValue> header) {
    SchemaAndValue key = key(table, keyValues);
    add(table, 'd', lsn, key, event, header);
    if (tombstones && key.value() != null) {
      publisher.add(
          new PendingRecord(
              table.topic(), null, key, SchemaAndValue.NULL, bytes(key, null), null, ""),
          RecordType.EXTRA,
          table.schemaId(),
          List.of());
    }
  }

  private void add(
      TableFormat table,
      char op,
      long lsn,
      SchemaAndValue key,
      RowEvent event,
      Map.@Nullable Entry<String, SchemaAndValue> header) {
    publisher.add(
        record(table, op, lsn, key, event, header),
        event.op(),
        event.schemaId(),
        event.unchanged());
  }

  private SchemaAndValue key(TableFormat table, Row key) {
    return key.size() == 0 ? SchemaAndValue.NULL : keys.key(table, key);
  }

  private Map.Entry<String, SchemaAndValue> keyHeader(String name, TableFormat table, Row values) {
    SchemaAndValue key = key(table, values);
    return Map.entry(
        name,
        key.value() instanceof byte[] json
            ? new SchemaAndValue(Schema.STRING_SCHEMA, new String(json, UTF_8))
            : key);
  }

  private PendingRecord record(
      TableFormat table,
      char op,
      long lsn,
      SchemaAndValue key,
      @Nullable RowEvent event,
      Map.@Nullable Entry<String, SchemaAndValue> header) {
    if (sinceClockRead++ % CLOCK_READ_EVERY == 0) {
      nowMicros = clock.micros();
    }
    if (transaction != null && transaction.isEmpty()) {
      boundary(transaction, transaction.begin());
    }
    Struct block = transaction == null ? null : transaction.next(table.schema().table());
    SchemaAndValue value =
        values.envelope(
            new Envelope(
                table,
                op,
                event == null ? null : event.before(),
                event == null ? null : event.after(),
                source,
                lsn,
                nowMicros,
                block));
    return new PendingRecord(
        table.topic(),
        null,
        key,
        value,
        bytes(value, event),
        header,
        event == null ? "" : event.version());
  }

  /** About how much memory a record takes, given its value and the rows in that. */
  private static int bytes(SchemaAndValue value, @Nullable RowEvent event) {
    if (value.value() instanceof byte[] json) {
      return PendingRecord.OVERHEAD_BYTES + json.length;
    }
    // A char may take two bytes in the struct, and more once it is converted.
    return 2 * PendingRecord.OVERHEAD_BYTES
        + (event == null ? 0 : 2 * (Row.heapBytes(event.before()) + Row.heapBytes(event.after())));
  }

  private void boundary(TransactionMetadata of, Struct event) {
    SchemaAndValue value = publisher.value(event);
    publisher.add(
        new PendingRecord(
            requireNonNull(transactionTopic),
            null,
            publisher.key(of.key()),
            value,
            bytes(value, null),
            null,
            ""),
        RecordType.EXTRA,
        0,
        List.of());
  }
}
