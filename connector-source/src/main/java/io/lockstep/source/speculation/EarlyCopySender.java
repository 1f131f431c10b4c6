package io.lockstep.source.speculation;

import static java.util.Objects.requireNonNull;

import io.lockstep.postgres.trigger.SchemaLog;
import io.lockstep.protocol.CommitUnit;
import io.lockstep.protocol.RowEvent;
import io.lockstep.protocol.StreamPosition;
import io.lockstep.protocol.speculation.SpeculativeMessage;
import io.lockstep.source.format.RowEvents;
import io.lockstep.source.format.TableFormat;
import io.lockstep.source.schema.CapturedTables;
import io.lockstep.source.schema.TableFormats;
import io.lockstep.source.wal.WalMessage;
import java.sql.SQLException;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;

/**
 * Sends early copies of the transactions that follow a speculated one. They must leave no gap, so
 * it ends at the first thing that an early copy cannot carry.
 */
final class EarlyCopySender {
  private final SpeculationPublisher out;
  private final TableFormats tables;
  private final CapturedTables captured;
  private final Map<Long, WalMessage.Relation> relations;
  private final Map<Long, Optional<TableFormat>> formats = new HashMap<>();
  private final Set<Long> described = new HashSet<>();
  private StreamPosition position;
  private boolean over;

  // The open transaction.
  private WalMessage.Begin begin;
  private final List<String> descriptions = new ArrayList<>();

  private final List<RowEvent> rows = new ArrayList<>();
  private int bytes;

  /** Takes ownership of {@code relations}: the Relation messages up to the speculated commit. */
  EarlyCopySender(
      SpeculationPublisher out,
      TableFormats tables,
      WalMessage.Begin speculated,
      Map<Long, WalMessage.Relation> relations) {
    this.out = out;
    this.tables = tables;
    this.captured = tables.captured();
    this.relations = relations;
    this.begin = speculated;
    this.position = StreamPosition.at(speculated.commitLsn() + 1);
    this.over = captured.awaitsReload();
  }

  boolean isOver() {
    return over;
  }

  /** Where the last early copy ended. */
  StreamPosition position() {
    return position;
  }

  void accept(WalMessage message) throws SQLException, InterruptedException {
    if (over) {
      return;
    }
    if (message instanceof WalMessage.RowChange change) {
      add(change);
    } else if (message instanceof WalMessage.Begin next) {
      begin = next;
    } else if (message instanceof WalMessage.Commit && !rows.isEmpty()) {
      send();
    } else if (message instanceof WalMessage.Relation relation) {
      relations.put(relation.oid(), relation);
      formats.remove(relation.oid());
    } else {
      over =
          message instanceof WalMessage.Truncate
              || message instanceof WalMessage.StreamCommit
              || (message instanceof WalMessage.Emitted note && note.kind().mayChangeStream);
    }
  }

  private void add(WalMessage.RowChange change) throws SQLException, InterruptedException {
    Optional<TableFormat> known = formats.get(change.oid());
    if (known == null) {
      if (!tables.awaitVisible(begin.xid())) {
        over = true;
        return;
      }
      known =
          Optional.ofNullable(tables.ifMatchesCatalog(requireNonNull(relations.get(change.oid()))));
      formats.put(change.oid(), known);
    }
    if (known.isEmpty() || !captured.isDescribed(change.oid())) {
      // Stop if the table is new or has changed; only skip the row if it is filtered out.
      over =
          captured.has(change.oid())
              || captured.isStrict()
              || requireNonNull(relations.get(change.oid())).name().equals(SchemaLog.TABLE);
      return;
    }
    TableFormat format = known.get();
    if (described.add(format.schemaId())) {
      descriptions.add(format.description());
    }
    RowEvent event = RowEvents.of(format, change, "", "");
    rows.add(event);
    bytes += SpeculationPublisher.bytes(event);
    over = bytes > SpeculationPublisher.MOST_BYTES || RowEvents.lacksValues(format, change);
  }

  private void send() {
    CommitUnit unit = out.committed(position, begin);
    // Stop if a reload is pending, as no early copy may pass its position in the stream.
    over =
        captured.awaitsReload()
            || !out.send(unit, 0, new SpeculativeMessage.EarlyCopy(descriptions, rows));
    if (!over) {
      position = unit.to();
    }
    descriptions.clear();

    rows.clear();
    bytes = 0;
  }
}
