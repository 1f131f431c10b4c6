package io.lockstep.source.speculation;

import static java.util.Objects.requireNonNull;

import io.lockstep.postgres.trigger.SchemaLog;
import io.lockstep.protocol.RowEvent;
import io.lockstep.protocol.speculation.SpeculativeMessage;
import io.lockstep.source.format.RowEvents;
import io.lockstep.source.format.TableFormat;
import io.lockstep.source.schema.TableFormats;
import io.lockstep.source.wal.MessageKind;
import io.lockstep.source.wal.WalMessage;
import java.sql.SQLException;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * The speculative messages for one transaction in progress. It gives up on anything but row changes
 * to tables whose schema is committed, and at the commit it checks that the ordinary copy will have
 * those same schemas.
 */
final class SpeculationSender {
  private static final Logger LOG = LoggerFactory.getLogger(SpeculationSender.class);

  /** Enough narrow rows for the sink to insert them with COPY. */
  private static final int MESSAGE_BYTES = 128 << 10;

  /** Limits savepoints, as each takes an entry in the target's lock table. */
  private static final int MOST_SAVEPOINTS = 1_000;

  /**
   * A table, and its place among the speculative messages' schemas. It has no format if its rows
   * are left out.
   */
  private record Known(WalMessage.Relation relation, @Nullable TableFormat format, int index) {}

  private final SpeculationPublisher out;
  private final TableFormats formats;
  private final long xid;
  private final Map<Long, Known> tables = new HashMap<>();
  private final List<String> unsentSchemas = new ArrayList<>();
  private final List<SpeculativeMessage.Nested> unsent = new ArrayList<>();

  /** How many rows came before each savepoint. */
  private final List<Long> rowsBefore = new ArrayList<>();

  private long rows;
  private int schemaCount;
  private int unsentBytes;
  private int sentDepth;
  private long sent;
  private boolean over;

  SpeculationSender(SpeculationPublisher out, TableFormats formats, long xid) {
    this.out = out;
    this.formats = formats;
    this.xid = xid;
  }

  void add(WalMessage.Streamed streamed, int depth) throws SQLException {
    if (over) {
      return;
    }
    while (rowsBefore.size() < depth) {
      rowsBefore.add(rows);
    }
    WalMessage message = streamed.message();
    if (depth > MOST_SAVEPOINTS) {
      giveUp("it has more than " + MOST_SAVEPOINTS + " subtransactions");
    } else if (message instanceof WalMessage.RowChange change) {
      add(requireNonNull(tables.get(change.oid())), change, depth);
    } else if (message instanceof WalMessage.Relation relation) {
      learn(relation);
    } else if (message instanceof WalMessage.Truncate) {
      giveUp("it truncates a table");
    } else if (message instanceof WalMessage.Emitted note && note.kind() != MessageKind.FOREIGN) {
      giveUp();
    }
  }

  private void learn(WalMessage.Relation relation) throws SQLException {
    Known known = tables.get(relation.oid());
    if (relation.name().equals(SchemaLog.TABLE)) {
      giveUp("it changes the schema");
    } else if (known == null) {
      TableFormat format = formats.ifMatchesCatalog(relation);
      tables.put(relation.oid(), new Known(relation, format, schemaCount));
      if (format != null) {
        unsentSchemas.add(format.description());
        schemaCount++;
      }
    } else if (!known.relation().equals(relation)) {
      giveUp("it alters table " + relation.name());
    }
  }

  private void add(Known table, WalMessage.RowChange change, int depth) {
    if (table.format() != null && RowEvents.lacksValues(table.format(), change)) {
      giveUp("a row entered the publication's row filter without its TOASTed values");
    } else if (table.format() != null) {
      RowEvent event = RowEvents.of(table.format(), change, "", "");
      unsent.add(new SpeculativeMessage.Nested(depth, event.withSchemaId(table.index())));
      rows++;
      unsentBytes += SpeculationPublisher.bytes(event);
      if (unsentBytes >= MESSAGE_BYTES) {
        sendRows();
      }
    }
  }

  private void sendRows() {
    if (!unsent.isEmpty()) {
      send(List.copyOf(unsent));
    }
    unsent.clear();
    unsentBytes = 0;
  }

  /**
   * Sends rows in as many speculative messages as they need. NULLs and escapes make them longer as
   * JSON.
   */
  private void send(List<SpeculativeMessage.Nested> batch) {
    if (over) {
      return;
    }
    if (out.send(out.inProgress(xid), sent, new SpeculativeMessage.Rows(unsentSchemas, batch))) {
      sent++;
      sentDepth = batch.get(batch.size() - 1).depth();
      unsentSchemas.clear();
    } else if (batch.size() > 1) {
      send(batch.subList(0, batch.size() / 2));
      send(batch.subList(batch.size() / 2, batch.size()));
    } else {
      giveUp("it has a row of hundreds of kilobytes");
    }
  }

  void rollBack(int depth) {
    if (over || depth >= rowsBefore.size()) {
      return;
    }
    rows = rowsBefore.get(depth);
    rowsBefore.subList(depth, rowsBefore.size()).clear();
    unsent.removeIf(row -> row.depth() > depth);
    if (sentDepth > depth) {
      sentDepth = depth;
      out.send(out.inProgress(xid), sent++, new SpeculativeMessage.Rollback(depth));
    }
  }

  /**
   * Tells the sink to commit the speculation, and returns whether it did. It gives up on a
   * transaction that has not filled one message, which is quicker the ordinary way.
   */
  boolean commit(WalMessage.Begin begin) throws SQLException, InterruptedException {
    if (sent == 0 || rows == 0 || formats.captured().isStrict()) {
      giveUp();
    }
    if (!over) {
      sendRows();
      if (!formats.awaitVisible(xid)) {
        giveUp("its commit waits for this connector");
      }
    }
    for (Known table : tables.values()) {
      if (!over && schemaId(table.format()) != schemaId(formats.expected(table.relation()))) {
        giveUp("table " + table.relation().name() + " is new or has changed");
      }
    }
    if (formats.captured().holdsUnits()) {
      giveUp("the stream waits for a reload");
    }
    if (!over) {
      // The sink knows the ordinary copy by the xid of its unit.
      out.publisher().unshare();
      out.send(
          out.committed(out.publisher().position(), begin),
          sent,
          new SpeculativeMessage.Commit((int) Math.min(rows, Integer.MAX_VALUE)));
    }
    out.publisher().flush();
    return !over;
  }

  /** The relations that the server has sent with the transaction, and will not send again. */
  List<WalMessage.Relation> relations() {
    return tables.values().stream().map(Known::relation).toList();
  }

  private static long schemaId(@Nullable TableFormat format) {
    return format == null ? 0 : format.schemaId();
  }

  private void giveUp(String reason) {
    LOG.info("Transaction {} will be applied after its commit, because {}", xid, reason);
    giveUp();
  }

  void giveUp() {
    if (!over && sent > 0) {
      out.send(out.inProgress(xid), sent, new SpeculativeMessage.Abort());
    }
    over = true;
    unsent.clear();
  }
}
