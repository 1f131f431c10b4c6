package io.lockstep.sink.decode;

import static java.util.Objects.requireNonNull;

import io.lockstep.protocol.Name;
import io.lockstep.protocol.Op;
import io.lockstep.protocol.Shape;
import io.lockstep.protocol.Stamp;
import io.lockstep.protocol.Unit;
import io.lockstep.protocol.regroup.BrokenStreamException;
import io.lockstep.protocol.regroup.Chunk;
import io.lockstep.protocol.regroup.Entry;
import io.lockstep.scheduler.Change;
import io.lockstep.scheduler.Row;
import io.lockstep.scheduler.Table;
import io.lockstep.scheduler.Work;
import io.lockstep.sink.config.SinkConfig;
import io.lockstep.sink.table.Refusal;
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
public final class Decoder {
  private static final int CHANGE_BYTES = 96;
  private static final int VALUE_BYTES = 48;

  private record Format(Table table, Fields fields, boolean applied) {}

  private final SinkConfig config;
  private final Function<Long, Shape> shapes;
  private final Map<Long, Format> formats = new HashMap<>();
  private final Map<Name, Table> described = new HashMap<>();

  /** The shapes that the open load described. One that it loads without that has been detached. */
  private final Set<Long> announced = new HashSet<>();

  /** The latest of the described tables, which is asked about for row after row. */
  private @Nullable Table justDescribed;

  private boolean insideUnit;
  private long bytes;

  public Decoder(SinkConfig config, Function<Long, Shape> shapes) {
    this.config = config;
    this.shapes = shapes;
  }

  /**
   * Decodes the next chunk.
   *
   * @throws BrokenStreamException if a record is not what the source wrote
   */
  public Work decode(Chunk<Object> chunk) {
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
    List<Change> changes = new ArrayList<>(chunk.entries().size());
    Entry<Object> oldKey = null;
    Format format = null;
    long formatId = 0;
    for (Entry<Object> entry : chunk.entries()) {
      long shape = entry.stamp().shape();
      if (shape == 0) {
        continue;
      }
      if (format == null || shape != formatId) {
        format = formats.computeIfAbsent(shape, this::format);
        formatId = shape;
      }
      if (entry.stamp().op() == Op.OLD_KEY) {
        oldKey = entry;
      } else if (format.applied()) {
        add(changes, entry.stamp().unit(), format, entry, oldKey);
      }
    }
    return Work.of(chunk, changes, bytes);
  }

  private Format format(long id) {
    Shape shape = shapes.apply(id);
    return new Format(new Table(shape), new Fields(shape), config.routes().applies(shape));
  }

  private void add(
      List<Change> changes,
      Unit unit,
      Format format,
      Entry<Object> entry,
      @Nullable Entry<Object> oldKey) {
    Table table = format.table();
    Stamp stamp = entry.stamp();
    if (stamp.op() == Op.DESCRIBE
        && (unit.kind() == Unit.Kind.START
            || unit.kind() == Unit.Kind.RELOAD
            || unit.kind() == Unit.Kind.PIECE)) {
      announced.add(stamp.shape());
    } else if (stamp.op() == Op.LOAD) {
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
      if (stamp.op() == Op.TRUNCATE) {
        changes.add(new Change(unit, Change.Kind.TRUNCATE, table, null, null));
      } else if (stamp.op().hasRow()) {
        changes.add(rowChange(unit, format, entry, oldKey).versioned(stamp.version()));
      }
    }
  }

  /** A description goes before any neighbouring truncates, which must stay one statement. */
  private void describe(List<Change> changes, Unit unit, Table table) {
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
      Unit unit, Format format, Entry<Object> entry, @Nullable Entry<Object> oldKey) {
    Table table = format.table();
    try {
      Envelope envelope = Envelope.read(entry.payload(), format.fields());
      bytes += CHANGE_BYTES;
      if (entry.stamp().op() == Op.INSERT
          && !entry.stamp().unchanged().isEmpty()
          && !config.skips(unit)) {
        throw new BrokenStreamException(
            "Cannot apply "
                + unit.describe()
                + " to table "
                + table.name()
                + ": a new row has Debezium's placeholder in place of a value, and the row that had the value is gone. Give the table REPLICA IDENTITY FULL."
                + Refusal.skipHint(unit));
      }
      return switch (entry.stamp().op()) {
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
                entry.stamp().unchanged());
        default ->
            update(unit, table, envelope.before(), envelope.after(), entry.stamp().unchanged());
      };
    } catch (IllegalArgumentException e) {
      throw new BrokenStreamException(
          "Cannot apply "
              + unit.describe()
              + " to table "
              + table.name()
              + ". The record at offset "
              + entry.offset()
              + " of "
              + entry.partition()
              + " is not as the source wrote it: "
              + e.getMessage()
              + ". Give the sink a value.converter that reads what the source's writes,"
              + " remove any transform that changes values, and restart the task.");
    }
  }

  private Change update(
      Unit unit,
      Table table,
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
      throw Fields.lacking(field);
    }
    for (String value : values) {
      bytes += value == null ? 4 : VALUE_BYTES + value.length();
    }
    return new Row(values, absent);
  }
}
