package io.lockstep.source.debezium;

import io.debezium.DebeziumException;
import io.debezium.connector.SnapshotRecord;
import io.debezium.connector.common.CdcSourceTaskContext;
import io.debezium.connector.common.DebeziumHeaderProducer;
import io.debezium.connector.postgresql.LogicalDecodingMessageMonitor;
import io.debezium.connector.postgresql.PostgresConnectorConfig;
import io.debezium.connector.postgresql.PostgresOffsetContext;
import io.debezium.connector.postgresql.PostgresPartition;
import io.debezium.connector.postgresql.SourceInfo;
import io.debezium.connector.postgresql.connection.LogicalDecodingMessage;
import io.debezium.connector.postgresql.connection.Lsn;
import io.debezium.connector.postgresql.connection.ReplicationMessage;
import io.debezium.connector.postgresql.pipeline.txmetadata.PostgresTransactionMonitor;
import io.debezium.data.Envelope.Operation;
import io.debezium.pipeline.source.spi.DataChangeEventListener;
import io.debezium.pipeline.source.spi.EventMetadataProvider;
import io.debezium.pipeline.spi.OffsetContext;
import io.debezium.pipeline.txmetadata.DefaultTransactionInfo;
import io.debezium.pipeline.txmetadata.TransactionMonitor;
import io.debezium.relational.RelationalChangeRecordEmitter;
import io.debezium.relational.TableId;
import io.debezium.relational.TableSchema;
import io.debezium.spi.schema.DataCollectionId;
import io.lockstep.postgres.jdbc.SqlErrors;
import io.lockstep.protocol.Row;
import io.lockstep.source.wal.WalMessage;
import java.sql.SQLException;
import java.time.Instant;
import java.time.temporal.ChronoUnit;
import java.util.Map;
import java.util.Objects;
import java.util.Set;
import java.util.concurrent.CancellationException;
import org.apache.kafka.connect.data.Schema;
import org.apache.kafka.connect.data.Struct;
import org.apache.kafka.connect.errors.ConnectException;
import org.apache.kafka.connect.header.ConnectHeaders;
import org.apache.kafka.connect.source.SourceRecord;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Makes Debezium's records of rows, transactions and logical messages, and hands them to the
 * publisher. The capture thread owns it.
 */
final class EventWriter {
  private static final Logger LOG = LoggerFactory.getLogger(EventWriter.class);

  /** Reads the transaction of an event, which is all that the transaction monitor asks. */
  private static final class SourceFields implements EventMetadataProvider {
    @Override
    public Instant getEventTimestamp(
        DataCollectionId table, OffsetContext offset, Object key, Struct value) {
      return Instant.ofEpochMilli(value.getStruct("source").getInt64("ts_ms"));
    }

    @Override
    public Map<String, String> getEventSourcePosition(
        DataCollectionId table, OffsetContext offset, Object key, Struct value) {
      return Map.of();
    }

    @Override
    public @Nullable String getTransactionId(
        DataCollectionId table, OffsetContext offset, Object key, Struct value) {
      return Objects.toString(value.getStruct("source").get(SourceInfo.TXID_KEY), null);
    }
  }

  /**
   * One row's change, which Debezium turns into its events: two if the key has changed, and none if
   * nothing has and it is told to skip those.
   */
  private final class Change extends RelationalChangeRecordEmitter<PostgresPartition> {
    private final Operation op;
    private final @Nullable Object @Nullable [] before;
    private final @Nullable Object @Nullable [] after;

    Change(
        Operation op, @Nullable Object @Nullable [] before, @Nullable Object @Nullable [] after) {
      super(partition, position, io.debezium.util.Clock.SYSTEM, settings);
      this.op = op;
      this.before = before;
      this.after = after;
    }

    @Override
    public Operation getOperation() {
      return op;
    }

    @Override
    protected @Nullable Object @Nullable [] getOldColumnValues() {
      return before;
    }

    @Override
    protected @Nullable Object @Nullable [] getNewColumnValues() {
      return after;
    }

    @Override
    protected boolean skipEmptyMessages() {
      return true;
    }

    @Override
    protected void emitTruncateRecord(Receiver<PostgresPartition> receiver, TableSchema table)
        throws InterruptedException {
      receiver.changeRecord(
          partition,
          table,
          op,
          null,
          table.getEnvelopeSchema().truncate(position.getSourceInfo(), Instant.now()),
          position,
          null);
    }
  }

  /**
   * Some of the work of making events. Debezium declares interruptions for a queue that is not used
   * here.
   */
  interface Work {
    void run() throws SQLException, InterruptedException;
  }

  private final PostgresConnectorConfig settings;
  private final PostgresPartition partition;
  private final PostgresOffsetContext position;
  private final ForeignRecords out;
  private final TransactionMonitor transactions;
  private final LogicalDecodingMessageMonitor messages;
  private final Set<Operation> skipped;
  private final ConnectHeaders context;
  private WalMessage.@Nullable Begin open;
  private Instant committed = Instant.EPOCH;
  private boolean begun;

  EventWriter(
      CdcSourceTaskContext<PostgresConnectorConfig> task,
      String transactionTopic,
      ForeignRecords out,
      long startLsn) {
    this.settings = task.getConfig();
    this.out = out;
    this.partition = new PostgresPartition(settings.getLogicalName(), settings.databaseName());
    this.position =
        new PostgresOffsetContext.Loader(settings)
            .load(
                Map.of(
                    SourceInfo.LSN_KEY,
                    startLsn,
                    PostgresOffsetContext.LAST_COMMIT_LSN_KEY,
                    startLsn));
    this.transactions =
        new PostgresTransactionMonitor(
            settings,
            new SourceFields(),
            settings.schemaNameAdjuster(),
            out::send,
            transactionTopic);
    this.messages = new LogicalDecodingMessageMonitor(settings, out::send);
    this.skipped = settings.getSkippedOperations();
    this.context =
        settings.isExtendedHeadersEnabled()
            ? new DebeziumHeaderProducer(task).contextHeaders()
            : new ConnectHeaders();
  }

  /**
   * Does some work for a table, and deals with a failure as {@code
   * event.processing.failure.handling.mode} says.
   */
  void attempt(Object table, Work work) {
    try {
      work.run();
    } catch (InterruptedException e) {
      Thread.currentThread().interrupt();
      throw new CancellationException("The task is stopping");
    } catch (CancellationException | EventTable.ExposureException e) {
      throw e;
    } catch (SQLException | RuntimeException e) {
      if ((e instanceof SQLException ? e : e.getCause()) instanceof SQLException sql
          && SqlErrors.isTransientOnSource(sql)) {
        throw new ConnectException(sql);
      }
      String cause = "Debezium's classes cannot make an event of " + table + ": " + e.getMessage();
      switch (settings.getEventProcessingFailureHandlingMode()) {
        case FAIL ->
            throw new ConnectException(
                cause
                    + "\nNothing is lost. Mend the cause, exclude the table, or set event.processing.failure.handling.mode=warn to leave such rows out of its topic. Then restart the task.",
                new DebeziumException(e));
        case WARN -> LOG.warn("{} The row is left out of its topic.", cause);
        default -> LOG.debug("{} The row is left out of its topic.", cause);
      }
    }
  }

  void begin(WalMessage.Begin begin) {
    open = begin;
    committed = Instant.EPOCH.plus(begin.micros(), ChronoUnit.MICROS);
    position.clearOrigin();
  }

  void origin(WalMessage.ReplicatedFrom origin) {
    position.updateOrigin(origin.name(), Lsn.valueOf(origin.lsn()));
  }

  /**
   * Moves to a change of the open transaction. BEGIN waits for the first, so that Lockstep's own
   * transactions have none.
   */
  void moveTo(long lsn, @Nullable TableId table) throws InterruptedException {
    Lsn at = Lsn.valueOf(lsn);
    position.markSnapshotRecord(SnapshotRecord.FALSE);
    position.updateWalPosition(
        at,
        at,
        open == null ? null : committed,
        open == null ? null : open.xid(),
        null,
        table,
        null);
    if (open != null && !begun) {
      begun = true;
      transactions.transactionStartedEvent(
          partition, new DefaultTransactionInfo(Long.toString(open.xid())), position, committed);
    }
  }

  void commit(WalMessage.Commit commit) throws InterruptedException {
    Lsn end = Lsn.valueOf(commit.endLsn());
    position.updateCommitPosition(end, end);
    if (begun) {
      transactions.transactionCommittedEvent(partition, position, committed);
    }
    begun = false;
    open = null;
  }

  void message(WalMessage.Emitted message) throws InterruptedException {
    moveTo(message.lsn(), null);
    if (!message.transactional()) {
      position.updateCommitPosition(Lsn.valueOf(message.lsn()), Lsn.valueOf(message.lsn()));
    }
    if (settings.getMessageFilter().isIncluded(message.prefix())) {
      messages.logicalDecodingMessageEvent(
          partition,
          position,
          Instant.now().toEpochMilli(),
          new LogicalDecodingMessage(
              ReplicationMessage.Operation.MESSAGE,
              committed,
              null,
              message.transactional(),
              message.prefix(),
              message.bytes()),
          transactions,
          DataChangeEventListener.NO_OP());
    }
  }

  /** Sends the events of a change or a truncate, once {@link #moveTo} has come to it. */
  void change(EventTable table, Operation op, @Nullable Row before, @Nullable Row after)
      throws InterruptedException {
    @Nullable Object[] old = table.streamed(before, null);
    int bytes = Row.heapBytes(before) + Row.heapBytes(after);
    new Change(op, old, table.streamed(after, old))
        .emitChangeRecords(
            table.schema,
            (unused, schema, made, key, value, offset, headers) -> {
              if (!skipped.contains(made)) {
                transactions.dataEvent(partition, schema.id(), position, key, value);
                Schema keySchema = made == Operation.TRUNCATE ? null : schema.keySchema();
                out.send(record(table, keySchema, key, value, headers), bytes);
                if (made == Operation.DELETE && settings.isEmitTombstoneOnDelete()) {
                  out.send(record(table, keySchema, key, null, headers), bytes);
                }
              }
            });
  }

  /** The event of a snapshot's row, which is not sent. */
  SourceRecord read(EventTable table, long lsn, Row row, SnapshotRecord marker)
      throws SQLException {
    TableSchema schema = table.schema;
    Instant now = Instant.now();
    position.clearOrigin();
    position.markSnapshotRecord(marker);
    position.updateWalPosition(Lsn.valueOf(lsn), null, now, null, null, schema.id(), null);
    @Nullable Object[] values = table.snapshotted(row);
    return record(
        table,
        schema.keySchema(),
        schema.keyFromColumnData(values),
        schema
            .getEnvelopeSchema()
            .read(schema.valueFromColumnData(values), position.getSourceInfo(), now),
        null);
  }

  private SourceRecord record(
      EventTable table,
      @Nullable Schema keySchema,
      @Nullable Object key,
      @Nullable Struct value,
      @Nullable ConnectHeaders own) {
    ConnectHeaders headers = new ConnectHeaders(own);
    context.forEach(headers::add);
    return new SourceRecord(
        null,
        null,
        table.topic,
        null,
        keySchema,
        key,
        value == null ? null : value.schema(),
        value,
        null,
        headers);
  }
}
