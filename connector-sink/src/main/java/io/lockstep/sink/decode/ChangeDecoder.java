package io.lockstep.sink.decode;

import static java.util.stream.Collectors.toMap;

import io.lockstep.protocol.CommitUnit;
import io.lockstep.protocol.QualifiedName;
import io.lockstep.protocol.RecordType;
import io.lockstep.protocol.Row;
import io.lockstep.protocol.RowEvent;
import io.lockstep.protocol.SchemaEventSigner;
import io.lockstep.protocol.Stamp;
import io.lockstep.protocol.TableSchema;
import io.lockstep.protocol.packed.PackedReader;
import io.lockstep.protocol.packed.StageMessage;
import io.lockstep.scheduler.batch.Change;
import io.lockstep.scheduler.batch.DecodedChunk;
import io.lockstep.scheduler.batch.KeyedTable;
import io.lockstep.scheduler.batch.RowChange;
import io.lockstep.scheduler.batch.SchemaChange;
import io.lockstep.scheduler.batch.TableChange;
import io.lockstep.scheduler.regroup.BrokenStreamException;
import io.lockstep.scheduler.regroup.Chunk;
import io.lockstep.scheduler.regroup.Payload;
import io.lockstep.scheduler.regroup.StampedRecord;
import io.lockstep.sink.config.SinkConfig;
import io.lockstep.sink.target.CannotApplyException;
import java.util.ArrayList;
import java.util.EnumSet;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.function.Consumer;
import java.util.function.LongFunction;
import org.jspecify.annotations.Nullable;

/**
 * Turns payloads into changes, in stream order. One thread owns it.
 *
 * <p>It puts a {@code DESCRIBE} before the first change to a table under each schema, unless a
 * {@code LOAD} is there already. So the table is checked against the target wherever in the stream
 * the sink began.
 */
public final class ChangeDecoder {
  private static final int CHANGE_BYTES = 96;
  private static final int UNIT_BYTES = 192;
  private static final Set<CommitUnit.Kind> LOADS =
      EnumSet.of(
          CommitUnit.Kind.START,
          CommitUnit.Kind.SNAPSHOT_CHUNK,
          CommitUnit.Kind.CATCH_UP,
          CommitUnit.Kind.RELOAD);

  /** A table schema, and whether the sink's filters take the table. */
  private record Format(long id, KeyedTable table, FieldIndex fields, boolean applied) {}

  private final SinkConfig config;
  private final SchemaEventDecoder events;
  private final ReloadStaging staging;
  private final LongFunction<@Nullable TableSchema> schemas;
  private final Map<Long, Format> formats = new HashMap<>();
  private final Map<QualifiedName, KeyedTable> described = new HashMap<>();

  /**
   * The schemas with a DESCRIBE in the open load. A LOAD without one means a detached partition.
   */
  private final Set<Long> announced = new HashSet<>();

  // These two save a lookup for each row, since neighbouring rows are mostly of one table.
  private @Nullable Format lastFormat;
  private @Nullable KeyedTable lastDescribed;

  private List<Change> changes = new ArrayList<>();
  private @Nullable Row oldKey;
  private boolean insideUnit;
  private boolean commitsAtOnce;
  private long bytes;

  public ChangeDecoder(
      SinkConfig config, String stream, LongFunction<@Nullable TableSchema> schemas) {
    this(config, stream, schemas, new ReloadStaging(stream, ReloadStaging.Worker.NONE));
  }

  public ChangeDecoder(
      SinkConfig config,
      String stream,
      LongFunction<@Nullable TableSchema> schemas,
      ReloadStaging staging) {
    this.staging = staging;
    this.events =
        new SchemaEventDecoder(new SchemaEventSigner(config.signingKey().value(), stream));
    this.config = config;
    this.schemas = schemas;
  }

  /**
   * Decodes the next chunk. A packed record of several transactions gives one result for each.
   *
   * @throws BrokenStreamException if a record is not what the source wrote
   */
  public void decode(Chunk chunk, Consumer<DecodedChunk> out) {
    if (chunk.first()) {
      announced.clear();
      events.beginUnit();
      staging.mark(insideUnit);
      if (insideUnit) {
        // The unit that was abandoned is rolled back, and its DDL with it.
        described.clear();
        lastDescribed = null;
      }
    }
    insideUnit = !chunk.last();
    boolean held =
        config.followsSchemaEvents()
            && !chunk.payloads().isEmpty()
            && chunk.payloads().get(chunk.payloads().size() - 1) instanceof StampedRecord last
            && last.stamp().op() == RecordType.HOLD;
    commitsAtOnce = chunk.last() && !held && chunk.unit().kind() == CommitUnit.Kind.TRANSACTION;
    if (chunk.first()
        && chunk.last()
        && chunk.payloads().size() == 1
        && chunk.payloads().get(0) instanceof StampedRecord record
        && record.stamp().op() == RecordType.PACKED
        && new PackedReader((byte[]) record.value()).hasTransactions()) {
      readPacked(record, new TransactionSplitter(chunk, this, out)::read);
    } else {
      begin(chunk.payloads().size());
      // A speculative transaction that has its rows can take no more changes.
      if (chunk.first() && chunk.payloads().stream().noneMatch(Payload.Applied.class::isInstance)) {
        staging.begin(chunk.unit(), changes);
      }
      add(chunk.payloads());
      out.accept(end(chunk, held));
    }
  }

  /** Begins a transaction's changes, for {@link #addPacked} to fill. */
  void begin(CommitUnit unit) {
    begin(2);
    staging.begin(unit, changes);
  }

  private void begin(int expected) {
    changes = new ArrayList<>(expected);
    bytes = UNIT_BYTES;
  }

  DecodedChunk end(Chunk chunk, boolean held) {
    staging.flush(chunk.unit(), changes);
    return DecodedChunk.of(chunk, changes, bytes + staging.takeBytes(), held);
  }

  public List<Change> decode(List<? extends Payload> payloads) {
    begin(payloads.size());
    add(payloads);
    return changes;
  }

  private void add(List<? extends Payload> payloads) {
    for (Payload payload : payloads) {
      if (payload instanceof StampedRecord record) {
        addRecord(record);
      } else if (payload instanceof Payload.Rows rows) {
        addRows(rows);
      } else if (payload instanceof Payload.TableMarker marker) {
        addMarker(marker.unit(), marker.op(), format(marker.schemaId()));
      }
    }
  }

  private Format format(long id) {
    if (lastFormat == null || lastFormat.id() != id) {
      lastFormat =
          formats.computeIfAbsent(
              id,
              unused -> {
                TableSchema schema = schemas.apply(id);
                if (schema == null) {
                  throw new IllegalArgumentException(
                      "it refers to a table schema that its stamp does not");
                }
                return new Format(
                    id,
                    new KeyedTable(schema),
                    new FieldIndex(schema),
                    config.router().applies(schema));
              });
    }
    return lastFormat;
  }

  private void addRecord(StampedRecord record) {
    Stamp stamp = record.stamp();
    if (stamp.op() == RecordType.PACKED) {
      readPacked(record, reader -> reader.read(event -> addPacked(stamp.unit(), event)));
      return;
    }
    if (stamp.op() == RecordType.STAGE) {
      addStaged(stamp.unit(), (StageMessage) record.value());
      return;
    }
    if (stamp.op() == RecordType.SCHEMA && config.followsSchemaEvents()) {
      events
          .add(stamp.unit(), (String) record.value())
          .ifPresent(event -> addSchemaChange(stamp.unit(), event));
    }
    if (stamp.op() == RecordType.NOTE
        || stamp.op() == RecordType.SCHEMA
        || stamp.op() == RecordType.HOLD) {
      return;
    }
    Format format = format(stamp.schemaId());
    if (!stamp.op().hasRow()) {
      addMarker(stamp.unit(), stamp.op(), format);
    } else if (format.applied()) {
      try {
        addRow(stamp.unit(), EnvelopeParser.read(stamp, record.value(), format.fields()));
      } catch (IllegalArgumentException e) {
        throw malformed(stamp.unit(), format, nameOf(record), e);
      }
    }
  }

  private void addStaged(CommitUnit unit, StageMessage message) {
    staging.accept(unit, message, this::applied, changes);
    if (message instanceof StageMessage.End end) {
      // Their next changes in the stream are mapped to the tables as the reload leaves them.
      end.tables().forEach(id -> described.remove(format(id).table().name()));
      lastDescribed = null;
    }
  }

  /** Those of the table schemas that the sink's filters take. */
  private Map<Long, TableSchema> applied(List<Long> ids) {
    return ids.stream()
        .map(this::format)
        .filter(Format::applied)
        .collect(toMap(Format::id, format -> format.table().schema()));
  }

  private static void readPacked(StampedRecord record, Consumer<PackedReader> reading) {
    try {
      reading.accept(new PackedReader((byte[]) record.value()));
    } catch (IllegalArgumentException e) {
      throw new BrokenStreamException(
          "Cannot apply "
              + record.stamp().unit().describe()
              + ". "
              + notAsWritten(nameOf(record), e));
    }
  }

  void addPacked(CommitUnit unit, RowEvent event) {
    int size = format(event.schemaId()).fields().size();
    if ((event.before() != null && event.before().size() != size)
        || (event.after() != null && event.after().size() != size)) {
      throw new IllegalArgumentException("a row does not have its table's columns");
    }
    addRow(unit, event);
  }

  private static String nameOf(StampedRecord record) {
    return "The record at offset " + record.offset() + " of " + record.partition();
  }

  private void addSchemaChange(CommitUnit unit, String event) {
    // A heartbeat's event has only sequences' values. After any other, each table is mapped again.
    if (unit.kind() != CommitUnit.Kind.HEARTBEAT) {
      staging.beforeSchemaChange(unit, changes);
      described.clear();
      lastDescribed = null;
    }
    changes.add(new SchemaChange(unit, event, commitsAtOnce));
    bytes += event.length();
  }

  private void addRows(Payload.Rows rows) {
    for (RowEvent event : rows.events()) {
      try {
        addRow(rows.unit(), event);
      } catch (IllegalArgumentException e) {
        throw malformed(rows.unit(), format(event.schemaId()), "A row change", e);
      }
    }
  }

  private void addMarker(CommitUnit unit, RecordType op, Format format) {
    if (!format.applied()) {
      return;
    }
    KeyedTable table = format.table();
    if (op == RecordType.DESCRIBE && LOADS.contains(unit.kind())) {
      // These steps go here, since a unit's loads must stay next to each other.
      staging.beforeLoads(unit, changes);
      staging.resume(unit, table.schema(), changes);
    } else if (op != RecordType.LOAD && staging.isSuspended(table.schema())) {
      return;
    }
    switch (op) {
      case DESCRIBE -> {
        if (LOADS.contains(unit.kind())) {
          announced.add(format.id());
        } else if (!config.followsSchemaEvents() && !staging.isBehind(format.id())) {
          describe(unit, table);
        }
      }
      case LOAD -> {
        boolean stays = announced.contains(format.id());
        described.compute(table.name(), (name, previous) -> stays ? table : null);
        lastDescribed = null;
        changes.add(
            new TableChange(unit, stays ? TableChange.Kind.LOAD : TableChange.Kind.DETACH, table));
      }
      case TRUNCATE -> {
        describe(unit, table);
        changes.add(new TableChange(unit, TableChange.Kind.TRUNCATE, table));
      }
      default -> throw new IllegalStateException("The decoder has no case for " + op);
    }
  }

  /**
   * Adds a DESCRIBE unless the table's schema is current. It goes before any adjacent truncates,
   * which must stay one statement.
   */
  private void describe(CommitUnit unit, KeyedTable table) {
    if (table.equals(lastDescribed) || config.skips(unit)) {
      return;
    }
    lastDescribed = table;
    if (!table.equals(described.put(table.name(), table))) {

      int at = changes.size();
      while (at > 0
          && changes.get(at - 1).kind() == TableChange.Kind.TRUNCATE
          && !changes.get(at - 1).table().name().equals(table.name())) {
        at--;
      }
      List<Change> barriers = new ArrayList<>();
      staging.beforeBarrier(unit, table.schema(), barriers);
      barriers.add(new TableChange(unit, TableChange.Kind.DESCRIBE, table));
      changes.addAll(at, barriers);
    }
  }

  private void addRow(CommitUnit unit, RowEvent event) {
    Format format = format(event.schemaId());
    if (!format.applied() || staging.isSuspended(format.table().schema())) {
      return;
    }
    RecordType op = event.op();
    if (op == RecordType.OLD_KEY) {
      oldKey = event.before();
      return;
    }
    if (op == RecordType.INSERT && !event.unchanged().isEmpty() && !config.skips(unit)) {
      throw broken(
          unit,
          format,
          ": a new row has Debezium's placeholder in place of a value, and the row that had the value is gone. Give the table REPLICA IDENTITY FULL."
              + CannotApplyException.skipHint(unit));
    }
    KeyedTable table = format.table();
    Row before =
        op == RecordType.INSERT ? null : op == RecordType.NEW_KEY ? oldKey : event.before();
    Row after = op == RecordType.DELETE ? null : event.after();
    bytes += CHANGE_BYTES + Row.heapBytes(before) + Row.heapBytes(after);
    if (after == null && op != RecordType.DELETE) {
      throw FieldIndex.lacking("after");
    }
    if (before == null && op != RecordType.INSERT) {
      if (after == null || table.isMultiset()) {
        throw FieldIndex.lacking("before");
      }
      before = after; // An update that keeps its key is found by its new row.
    } else if (before != null && after != null && table.isMultiset()) {
      after = after.fillAbsentFrom(before);
    }
    if (staging.isBehind(format.id())) {
      staging.stage(
          unit,
          op == RecordType.NEW_KEY
              ? new RowEvent(RecordType.UPDATE, format.id(), before, after, "")
              : event,
          changes);
      return;
    }
    describe(unit, table);
    changes.add(RowChange.of(unit, table, before, after, event.version()));
  }

  private static BrokenStreamException broken(CommitUnit unit, Format format, String rest) {
    return new BrokenStreamException(
        "Cannot apply " + unit.describe() + " to table " + format.table().name() + rest);
  }

  private static BrokenStreamException malformed(
      CommitUnit unit, Format format, String what, IllegalArgumentException e) {
    return broken(unit, format, ". " + notAsWritten(what, e));
  }

  private static String notAsWritten(String what, IllegalArgumentException e) {
    return "%s is not as the source wrote it: %s. Give the sink a value.converter that reads what the source's writes, remove any transform that changes values, and restart the task."
        .formatted(what, e.getMessage());
  }
}
