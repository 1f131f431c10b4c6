package io.lockstep.source.capture;

import static java.util.Objects.requireNonNull;

import io.lockstep.postgres.catalog.MessageSenders;
import io.lockstep.protocol.SpeculativeMessage;
import io.lockstep.protocol.SpeculativeMessageCodec;
import io.lockstep.protocol.StreamPosition;
import io.lockstep.source.postgres.PublishedTableReader;
import io.lockstep.source.postgres.WalMessage;
import io.lockstep.source.publish.Image;
import io.lockstep.source.publish.Publisher;
import io.lockstep.source.publish.TableFormat;
import java.sql.SQLException;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;

/**
 * Sends previews of the transactions that follow a speculated one. They must leave no gap, so it
 * ends at the first thing that a preview cannot carry.
 */
final class EarlyCopySender {
  private final Feed feed;
  private final PublishedTableReader catalog;
  private final Map<Long, WalMessage.Relation> relations;
  private final Map<Long, Optional<TableFormat>> formats = new HashMap<>();
  private final Set<Long> described = new HashSet<>();
  private StreamPosition position;
  private boolean over;

  // The open transaction.
  private WalMessage.Begin begin;
  private final List<String> descriptions = new ArrayList<>();
  private final List<Long> shapeIds = new ArrayList<>();
  private final List<SpeculativeMessage.Row> rows = new ArrayList<>();
  private int bytes;

  /** Takes over {@code relations}, which are as the server has sent them up to that commit. */
  EarlyCopySender(
      Feed feed,
      PublishedTableReader catalog,
      WalMessage.Begin speculated,
      Map<Long, WalMessage.Relation> relations) {
    this.feed = feed;
    this.catalog = catalog;
    this.relations = relations;
    this.begin = speculated;
    this.position = StreamPosition.at(speculated.commitLsn() + 1);
    this.over = feed.captured().awaitsReload();
  }

  boolean isOver() {
    return over;
  }

  /** Where the last preview ended. */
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
              || (message instanceof WalMessage.Emitted note
                  && List.of(MessageSenders.RELOAD, TableNotes.PREFIX).contains(note.prefix()));
    }
  }

  private void add(WalMessage.RowChange change) throws SQLException, InterruptedException {
    Optional<TableFormat> known = formats.get(change.oid());
    if (known == null) {
      if (!catalog.awaitEnd(begin.xid())) {
        over = true;
        return;
      }
      known =
          Optional.ofNullable(
              feed.captured()
                  .committedFormat(requireNonNull(relations.get(change.oid())), catalog));
      formats.put(change.oid(), known);
    }
    if (known.isEmpty() || !feed.captured().isDescribed(change.oid())) {
      // Unless the filters leave the table out, it is new or has changed since.
      over = feed.captured().has(change.oid()) || feed.captured().isStrict();
      return;
    }
    TableFormat format = known.get();
    if (!shapeIds.contains(format.shapeId())) {
      shapeIds.add(format.shapeId());
      if (described.add(format.shapeId())) {
        descriptions.add(format.description());
      }
    }
    Image image = Image.of(format, change, "");
    rows.add(image.asHint(change.op(), shapeIds.indexOf(format.shapeId()), 0));
    bytes += image.hintBytes();
    over = bytes > Publisher.MOST_HINT_BYTES || Image.lacksValues(format, change);
  }

  private void send() {
    String text =
        SpeculativeMessageCodec.write(
            new SpeculativeMessage.Preview(
                shapeIds, new SpeculativeMessage.Rows(descriptions, rows)));
    // A reload has a place in the stream, which no preview may pass.
    over = feed.captured().awaitsReload() || !Publisher.fitsHint(text);
    if (!over) {
      position = feed.publisher().preview(position, begin, text);
    }
    descriptions.clear();
    shapeIds.clear();
    rows.clear();
    bytes = 0;
  }
}
