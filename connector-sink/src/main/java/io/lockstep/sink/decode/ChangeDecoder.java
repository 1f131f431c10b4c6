package io.lockstep.sink.decode;

import static java.util.Objects.requireNonNull;

import io.lockstep.protocol.CommitUnit;
import io.lockstep.protocol.QualifiedName;
import io.lockstep.protocol.RecordType;
import io.lockstep.protocol.Stamp;
import io.lockstep.protocol.TableSchema;
import io.lockstep.scheduler.batch.Change;
import io.lockstep.scheduler.batch.DecodedChunk;
import io.lockstep.scheduler.batch.KeyedTable;
import io.lockstep.scheduler.batch.Row;
import io.lockstep.scheduler.regroup.BrokenStreamException;
import io.lockstep.scheduler.regroup.Chunk;
import io.lockstep.scheduler.regroup.StampedRecord;
import io.lockstep.sink.config.SinkConfig;
import io.lockstep.sink.target.CannotApplyException;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.function.Function;
import org.jspecify.annotations.Nullable;

/**
 * Turns chunks into changes, in stream order. One thread owns it.
 *
 * <p>The first change to a table in a given shape has a {@code DESCRIBE} or a {@code LOAD} before
 * it, wherever in the stream the sink began.
 */
public final class ChangeDecoder {
  private static final int CHANGE_BYTES = 96;
  private static final int VALUE_BYTES = 48;

  private record Format(KeyedTable table, FieldIndex fields, boolean applied) {}

  private final SinkConfig config;
  private final Function<Long, TableSchema> schemas;
  private final Map<Long, Format> formats = new HashMap<>();
  private final Map<QualifiedName, KeyedTable> described = new HashMap<>();

  /** The shapes that the open load described. One that it loads without that has been detached. */
  private final Set<Long> announced = new HashSet<>();

  /** The latest of the described tables, which is asked about for row after row. */
  private @Nullable KeyedTable justDescribed;

  private boolean insideUnit;
  private long bytes;

  public ChangeDecoder(SinkConfig config, Function<Long, TableSchema> schemas) {
    this.config = config;
    this.schemas = schemas;
  }

  /**
   * Decodes the next chunk.
   *
   * @throws BrokenStreamException if a record is not what the source wrote
   */
  public DecodedChunk decode(Chunk<Object> chunk) {
    if (chunk.first()) {
      announced.clear();
      if (insideUnit) {
        // The unit that was given up is rolled back, and its DDL with it.
        described.clear();
        justDescribed = null;
      }
    }
    insideUnit = !chunk.last();
    bytes = CHANGE_BYTES;
    List<Change> changes = new ArrayList<>(chunk.records().size());
    StampedRecord<Object> oldKey = null;
    Format format = null;
    long formatId = 0;
    for (StampedRecord<Object> record : chunk.records()) {
      long shape = record.stamp().shape();
      if (shape == 0) {
        continue;
      }
      if (format == null || shape != formatId) {
        format = formats.computeIfAbsent(shape, this::format);
        formatId = shape;
      }
      if (record.stamp().op() == RecordType.OLD_KEY) {
        oldKey = record;
      } else if (format.applied()) {
        add(changes, record.stamp().unit(), format, record, oldKey);
      }
    }
    return DecodedChunk.of(chunk, changes, bytes);
  }

  private Format format(long id) {
    TableSchema schema = schemas.apply(id);
    return new Format(
        new KeyedTable(schema), new FieldIndex(schema), config.router().applies(schema));
  }

  private void add(
      List<Change> changes,
      CommitUnit unit,
      Format format,
      StampedRecord<Object> record,
      @Nullable StampedRecord<Object> oldKey) {
    KeyedTable table = format.table();
    Stamp stamp = record.stamp();
    if (stamp.op() == RecordType.DESCRIBE
        && (unit.kind() == CommitUnit.Kind.START
            || unit.kind() == CommitUnit.Kind.RELOAD
            || unit.kind() == CommitUnit.Kind.PIECE)) {
      announced.add(stamp.shape());
    } else if (stamp.op() == RecordType.LOAD) {
      boolean stays = announced.contains(stamp.shape());
      described.compute(table.name(), (name, previous) -> stays ? table : null);
      justDescribed = null;
      changes.add(
          new Change(unit, stays ? Change.Kind.LOAD : Change.Kind.DETACH, table, null, null));
    } else {
      if (!table.equals(justDescribed) && !config.skips(unit)) {
        if (!table.equals(described.get(table.name()))) {
          describe(changes, unit, table);
        }
        justDescribed = table;
      }
      if (stamp.op() == RecordType.TRUNCATE) {
        changes.add(new Change(unit, Change.Kind.TRUNCATE, table, null, null));
      } else if (stamp.op().hasRow()) {
        changes.add(rowChange(unit, format, record, oldKey).versioned(stamp.version()));
      }
    }
  }

  /** A description goes before any neighbouring truncates, which must stay one statement. */
  private void describe(List<Change> changes, CommitUnit unit, KeyedTable table) {
    described.put(table.name(), table);
    int at = changes.size();
    while (at > 0
        && changes.get(at - 1).kind() == Change.Kind.TRUNCATE
        && !changes.get(at - 1).table().name().equals(table.name())) {
      at--;
    }
    changes.add(at, new Change(unit, Change.Kind.DESCRIBE, table, null, null));
  }

  private Change rowChange(
      CommitUnit unit,
      Format format,
      StampedRecord<Object> record,
      @Nullable StampedRecord<Object> oldKey) {
    KeyedTable table = format.table();
    try {
      Envelope envelope = Envelope.read(record.payload(), format.fields());
      bytes += CHANGE_BYTES;
      if (record.stamp().op() == RecordType.INSERT
          && !record.stamp().unchanged().isEmpty()
          && !config.skips(unit)) {
        throw new BrokenStreamException(
            "Cannot apply "
                + unit.describe()
                + " to table "
                + table.name()
                + ": a new row has Debezium's placeholder in place of a value, and the row that had the value is gone. Give the table REPLICA IDENTITY FULL."
                + CannotApplyException.skipHint(unit));
      }
      return switch (record.stamp().op()) {
        case INSERT ->
            new Change(
                unit, Change.Kind.INSERT, table, null, row(envelope.after(), "after", List.of()));
        case DELETE ->
            new Change(
                unit, Change.Kind.DELETE, table, row(envelope.before(), "before", List.of()), null);
        case NEW_KEY ->
            update(
                unit,
                table,
                Envelope.read(requireNonNull(oldKey).payload(), format.fields()).before(),
                envelope.after(),
                record.stamp().unchanged());
        default ->
            update(unit, table, envelope.before(), envelope.after(), record.stamp().unchanged());
      };
    } catch (IllegalArgumentException e) {
      throw new BrokenStreamException(
          "Cannot apply "
              + unit.describe()
              + " to table "
              + table.name()
              + ". The record at offset "
              + record.offset()
              + " of "
              + record.partition()
              + " is not as the source wrote it: "
              + e.getMessage()
              + ". Give the sink a value.converter that reads what the source's writes,"
              + " remove any transform that changes values, and restart the task.");
    }
  }

  private Change update(
      CommitUnit unit,
      KeyedTable table,
      @Nullable String @Nullable [] before,
      @Nullable String @Nullable [] after,
      List<Integer> unchanged) {
    if (!table.isMultiset()) {
      Row newRow = row(after, "after", unchanged);
      return new Change(
          unit,
          Change.Kind.UPDATE,
          table,
          before == null ? newRow : row(before, "before", List.of()),
          newRow);
    }
    Row oldRow = row(before, "before", List.of());
    if (after != null) {
      unchanged.forEach(column -> after[column] = oldRow.get(column));
    }
    return new Change(unit, Change.Kind.UPDATE, table, oldRow, row(after, "after", List.of()));
  }

  private Row row(@Nullable String @Nullable [] values, String field, List<Integer> absent) {
    if (values == null) {
      throw FieldIndex.lacking(field);
    }
    for (String value : values) {
      bytes += value == null ? 4 : VALUE_BYTES + value.length();
    }
    return new Row(values, absent);
  }
}
