package io.lockstep.source.publish;

import static java.nio.charset.StandardCharsets.UTF_8;
import static java.util.Objects.requireNonNull;

import io.lockstep.protocol.RecordType;
import io.lockstep.source.config.SourceConfig;
import io.lockstep.source.postgres.Tuple;
import io.lockstep.source.postgres.WalMessage;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import org.apache.kafka.connect.data.Schema;
import org.apache.kafka.connect.data.SchemaAndValue;
import org.apache.kafka.connect.data.Struct;
import org.jspecify.annotations.Nullable;

/** Turns row changes into Debezium's events, inside the publisher's open unit. */
public final class ChangeEventEmitter {
  private static final int CLOCK_READ_EVERY = 64;

  private final Publisher publisher;
  private final boolean tombstones;
  private final @Nullable String transactionTopic;
  private final String placeholder;
  private SourceBlock source = new SourceBlock(0, 0, 0, null);
  private @Nullable TransactionMetadata transaction;
  private long previousCommit;
  private long nowMicros;
  private int sinceClockRead;

  public ChangeEventEmitter(SourceConfig config, TableFormatFactory formats, Publisher publisher) {
    this.publisher = publisher;
    this.tombstones = config.debezium().isEmitTombstoneOnDelete();
    this.transactionTopic =
        config.debezium().shouldProvideTransactionMetadata() ? formats.transactionTopic() : null;
    this.placeholder = new String(config.debezium().getUnavailableValuePlaceholder(), UTF_8);
  }

  public void begin(WalMessage.Begin begin) {
    publisher.beginTransaction(begin);
    source = new SourceBlock(begin.xid(), begin.micros(), previousCommit, null);
    transaction = transactionTopic == null ? null : new TransactionMetadata(begin);
    sinceClockRead = 0;
  }

  public void replicatedFrom(WalMessage.ReplicatedFrom origin) {
    source = new SourceBlock(source.xid(), source.micros(), previousCommit, origin);
  }

  public void commit(WalMessage.Commit commit) {
    if (transaction != null && !transaction.isEmpty()) {
      boundary(transaction, transaction.end());
    }
    transaction = null;
    previousCommit = commit.endLsn();
    publisher.end();
  }

  /** The rows that follow are read from a snapshot. */
  public void beginSnapshot() {
    source = new SourceBlock(0, System.currentTimeMillis() * 1000, 0, null);
    sinceClockRead = 0;
  }

  public void read(TableFormat table, long lsn, Tuple row) {
    PendingRecord record =
        draft(
            table,
            'r',
            lsn,
            key(table, keyOf(table, row, null)),
            null,
            Image.values(table, row),
            row.bytes(),
            null);
    publisher.add(record, RecordType.INSERT, table.shapeId(), List.of());
  }

  public void truncate(List<TableFormat> tables, long lsn) {
    tables.forEach(publisher::describeOnce);
    for (TableFormat table : tables) {
      publisher.add(
          draft(table, 't', lsn, SchemaAndValue.NULL, null, null, 0, null),
          RecordType.TRUNCATE,
          table.shapeId(),
          List.of());
    }
  }

  public void change(TableFormat table, WalMessage.RowChange change, String version) {
    publisher.describeOnce(table);
    Image image = Image.of(table, change, placeholder);
    Tuple before = change.before();
    Tuple after = change.after();
    if (after == null) {
      delete(table, change.lsn(), requireNonNull(before), image, RecordType.DELETE, version, null);
      return;
    }
    List<@Nullable String> key = keyOf(table, after, before);
    if (before != null && image.keyChanged()) {
      delete(
          table,
          change.lsn(),
          before,
          image,
          RecordType.OLD_KEY,
          "",
          keyHeader("__debezium.newkey", table, key));
      PendingRecord create =
          draft(
              table,
              'c',
              change.lsn(),
              key(table, key),
              null,
              image.after(),
              image.bytes(),
              keyHeader("__debezium.oldkey", table, keyOf(table, before, null)));
      publisher.add(
          create.versioned(version), RecordType.NEW_KEY, table.shapeId(), image.unchanged());
    } else {
      PendingRecord record =
          draft(
              table,
              change.op() == RecordType.INSERT ? 'c' : 'u',
              change.lsn(),
              key(table, key),
              image.before(),
              image.after(),
              image.bytes(),
              null);
      publisher.add(record.versioned(version), change.op(), table.shapeId(), image.unchanged());
    }
  }

  private void delete(
      TableFormat table,
      long lsn,
      Tuple before,
      Image image,
      RecordType op,
      String version,
      Map.@Nullable Entry<String, SchemaAndValue> header) {
    SchemaAndValue key = key(table, keyOf(table, before, null));
    publisher.add(
        draft(table, 'd', lsn, key, image.before(), null, before.bytes(), header)
            .versioned(version),
        op,
        table.shapeId(),
        List.of());
    if (tombstones && key.value() != null) {
      publisher.add(
          new PendingRecord(
              table.topic(), null, key, SchemaAndValue.NULL, Publisher.bytes(key, 0, 0), null),
          RecordType.EXTRA,
          table.shapeId(),
          List.of());
    }
  }

  private static List<@Nullable String> keyOf(TableFormat table, Tuple row, @Nullable Tuple old) {
    List<@Nullable String> key = new ArrayList<>(table.key().size());
    for (TableFormat.Slot slot : table.key()) {
      key.add(
          slot.masked(
              (old != null && row.isUnchanged(slot.source()) ? old : row).get(slot.source())));
    }
    return key;
  }

  private SchemaAndValue key(TableFormat table, List<@Nullable String> values) {
    return values.isEmpty() ? SchemaAndValue.NULL : publisher.keys().key(table, values);
  }

  private Map.Entry<String, SchemaAndValue> keyHeader(
      String name, TableFormat table, List<@Nullable String> values) {
    SchemaAndValue key = key(table, values);
    return Map.entry(
        name,
        key.value() instanceof byte[] json
            ? new SchemaAndValue(Schema.STRING_SCHEMA, new String(json, UTF_8))
            : key);
  }

  private PendingRecord draft(
      TableFormat table,
      char op,
      long lsn,
      SchemaAndValue key,
      @Nullable List<@Nullable String> before,
      @Nullable List<@Nullable String> after,
      int textBytes,
      Map.@Nullable Entry<String, SchemaAndValue> header) {
    if (sinceClockRead++ % CLOCK_READ_EVERY == 0) {
      nowMicros = System.currentTimeMillis() * 1000;
    }
    if (transaction != null && transaction.isEmpty()) {
      boundary(transaction, transaction.begin());
    }
    Struct block = transaction == null ? null : transaction.next(table.schema().table());
    SchemaAndValue value =
        publisher
            .values()
            .envelope(new ChangeEvent(table, op, before, after, source, lsn, nowMicros, block));
    return new PendingRecord(
        table.topic(),
        null,
        key,
        value,
        Publisher.bytes(value, 2 * table.slots().size(), textBytes),
        header);
  }

  private void boundary(TransactionMetadata of, Struct event) {
    SchemaAndValue value = publisher.values().other(event);
    publisher.add(
        new PendingRecord(
            requireNonNull(transactionTopic),
            null,
            publisher.keys().other(of.key()),
            value,
            Publisher.bytes(value, 0, 0),
            null),
        RecordType.EXTRA,
        0,
        List.of());
  }
}
