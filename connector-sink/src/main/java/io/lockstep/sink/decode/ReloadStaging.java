package io.lockstep.sink.decode;

import io.lockstep.postgres.state.StagedReloadStore;
import io.lockstep.postgres.state.SuspendedTables;
import io.lockstep.protocol.Column;
import io.lockstep.protocol.CommitUnit;
import io.lockstep.protocol.QualifiedName;
import io.lockstep.protocol.Row;
import io.lockstep.protocol.RowEvent;
import io.lockstep.protocol.TableSchema;
import io.lockstep.protocol.packed.StageMessage;
import io.lockstep.protocol.packed.StagedRows;
import io.lockstep.scheduler.batch.Change;
import io.lockstep.scheduler.batch.KeyedTable;
import io.lockstep.scheduler.batch.ReloadChange;
import io.lockstep.scheduler.batch.RowChange;
import java.sql.Connection;
import java.sql.SQLException;
import java.util.Collections;
import java.util.List;
import java.util.Map;
import java.util.function.BooleanSupplier;
import java.util.function.Function;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * The decoder's part in reloads. It turns a staged reload's pieces into inserts into {@code
 * lockstep.staged}. After the reload's end it stages the tables' changes too, until a worker has
 * caught up with them or a barrier cannot wait. It also leaves out suspended tables. The decoder's
 * thread owns it.
 */
public final class ReloadStaging {
  private static final Logger LOG = LoggerFactory.getLogger(ReloadStaging.class);

  private static final Column.Type TEXT =
      new Column.Type(new QualifiedName("pg_catalog", "text"), -1);

  /** {@code lockstep.staged}, as if the source had it. */
  public static final KeyedTable TABLE =
      new KeyedTable(
          new TableSchema(
              StagedReloadStore.TABLE,
              StagedReloadStore.COLUMNS.stream()
                  .map(name -> new Column(name, name, TEXT, TEXT, false, false, true, null))
                  .toList(),
              TableSchema.Identity.NONE,
              List.of(),
              false,
              List.of(),
              List.of()));

  /** Applies an ended reload beside the stream. */
  public interface Worker {
    /** For a decoder that gets no staged reload, or has them all applied in the stream. */
    Worker NONE = end -> () -> true;

    /** Returns what says whether the stream's own workers should apply the rest. */
    BooleanSupplier start(CommitUnit end);
  }

  /** Stands for the id of a reload that an earlier sink epoch left pending. */
  private static final long INHERITED = -1;

  /** What a rollback restores. An id of 0 means no reload. */
  private static final class State {
    /** The reload whose pieces are coming, and how many of them are staged. */
    long receiving;

    long received;

    /** Whether the target may have pieces of a reload that has not ended. */
    boolean hasPieces;

    /** The reload that has ended, its tables, and the number of its next piece. */
    long pending;

    Map<Long, TableSchema> behind = Map.of();
    long next;
    BooleanSupplier mayFinish = () -> true;

    List<SuspendedTables.Table> suspended = List.of();

    void set(State other) {
      receiving = other.receiving;
      received = other.received;
      hasPieces = other.hasPieces;
      pending = other.pending;
      behind = other.behind;
      next = other.next;
      mayFinish = other.mayFinish;
      suspended = other.suspended;
    }
  }

  private final String stream;
  private final Worker worker;
  private final State state = new State();
  private final State beforeUnit = new State();
  private final StagedRows rows = new StagedRows();
  private @Nullable CommitUnit endingUnit;
  private long bytes;

  public ReloadStaging(String stream, Worker worker) {
    this.stream = stream;
    this.worker = worker;
  }

  /** Goes on from what the target has. */
  public void restore(Connection target) throws SQLException {
    StagedReloadStore store = new StagedReloadStore(target, stream);
    store
        .unfinished()
        .ifPresent(
            reload -> {
              state.receiving = reload.getKey();
              state.received = reload.getValue();
              state.hasPieces = true;
            });
    state.pending = store.isPending() ? INHERITED : 0;
    state.suspended = new SuspendedTables(target, stream).all();
  }

  /**
   * Call at a unit's first chunk. {@code abandoned} says that the unit before it is rolled back.
   */
  void mark(boolean abandoned) {
    if (abandoned) {
      state.set(beforeUnit);
    } else {
      beforeUnit.set(state);
    }
  }

  /**
   * Call before a unit's changes. A reload that a restart has interrupted is finished at once,
   * since restarts could keep a worker from ever ending it.
   */
  void begin(CommitUnit unit, List<Change> changes) {
    if (unit.kind() == CommitUnit.Kind.START) {
      discard(unit, changes);
    } else if (state.pending != 0
        && (unit.kind() == CommitUnit.Kind.RELOAD || state.mayFinish.getAsBoolean())) {
      finish(unit, changes);
    }
  }

  void accept(
      CommitUnit unit,
      StageMessage message,
      Function<List<Long>, Map<Long, TableSchema>> applied,
      List<Change> changes) {
    if (message instanceof StageMessage.Piece piece) {
      if (piece.number() == 0) {
        state.receiving = piece.reload();
        state.received = 0;
      }
      if (piece.reload() == state.receiving && piece.number() == state.received) {
        state.received++;
        state.hasPieces = true;
        changes.add(insert(unit, piece));
      }
    } else if (message instanceof StageMessage.End end) {
      if (end.pieces() == 0
          || (end.reload() == state.receiving && end.pieces() == state.received)) {
        end(unit, end, applied.apply(end.tables()), changes);
      } else {
        // The sink took some units from a later source epoch, which reloads the tables again.
        LOG.warn(
            "Passing over {}, since the source connector restarted during it", unit.describe());
        suspend(unit, applied.apply(end.suspended()), changes);
      }
    }
  }

  private void end(
      CommitUnit unit, StageMessage.End end, Map<Long, TableSchema> tables, List<Change> changes) {
    tables.values().forEach(table -> resume(unit, table, changes));
    changes.add(new ReloadChange(unit, ReloadChange.Kind.END, TABLE, end.reload(), tables));
    state.receiving = 0;
    state.hasPieces = false;
    state.pending = end.reload();
    state.behind = tables;
    state.next = end.pieces();
    endingUnit = unit;
    state.mayFinish = worker.start(unit);
  }

  private void suspend(CommitUnit unit, Map<Long, TableSchema> tables, List<Change> changes) {
    changes.add(new ReloadChange(unit, ReloadChange.Kind.SUSPEND, TABLE, 0, tables));
    state.suspended =
        Stream.concat(
                state.suspended.stream(), tables.values().stream().map(SuspendedTables.Table::of))
            .toList();
  }

  /** Call before a unit's own loads. They replace any staged reload that has not ended. */
  void beforeLoads(CommitUnit unit, List<Change> changes) {
    if (state.hasPieces) {
      discard(unit, changes);
    }
  }

  /** Lets a table that is being loaded follow the stream again. */
  void resume(CommitUnit unit, TableSchema table, List<Change> changes) {
    if (isSuspended(table)) {
      changes.add(new ReloadChange(unit, ReloadChange.Kind.RESUME, TABLE, 0, Map.of(0L, table)));
      state.suspended = state.suspended.stream().filter(each -> !each.matches(table)).toList();
    }
  }

  private void discard(CommitUnit unit, List<Change> changes) {
    if (state.hasPieces || state.pending != 0) {
      changes.add(new ReloadChange(unit, ReloadChange.Kind.DISCARD, TABLE, 0, Map.of()));
    }
    state.receiving = 0;
    state.hasPieces = false;
    state.pending = 0;
    state.behind = Map.of();
  }

  boolean isSuspended(TableSchema table) {
    return !state.suspended.isEmpty()
        && state.suspended.stream().anyMatch(each -> each.matches(table));
  }

  /** Whether the changes under this schema are staged. */
  boolean isBehind(long schemaId) {
    return state.pending != 0 && state.behind.containsKey(schemaId);
  }

  void stage(CommitUnit unit, RowEvent event, List<Change> changes) {
    rows.add(event);
    if (rows.isFull()) {
      flush(unit, changes);
    }
  }

  /** Adds the changes that {@link #stage} has gathered. Call it at the end of each chunk. */
  void flush(CommitUnit unit, List<Change> changes) {
    if (!rows.isEmpty()) {
      changes.add(
          insert(
              unit,
              new StageMessage.Piece(state.pending, state.next++, false, true, rows.finish())));
    }
  }

  /** The memory of the inserts that were added since the last call. */
  long takeBytes() {
    long taken = bytes;
    bytes = 0;
    return taken;
  }

  private RowChange insert(CommitUnit unit, StageMessage.Piece piece) {
    bytes += piece.text().length();
    Stream<Object> values =
        Stream.of(
            stream,
            piece.reload(),
            piece.copied(),
            piece.number(),
            unit.to().lsn(),
            unit.xid(),
            unit.micros(),
            piece.last(),
            piece.text());
    return RowChange.of(
        unit, TABLE, null, new Row(values.map(String::valueOf).toArray(String[]::new)), "");
  }

  /** Call before a barrier on a table, which may share a table of the target with the reload's. */
  void beforeBarrier(CommitUnit unit, TableSchema table, List<Change> changes) {
    if (state.behind.values().stream()
        .anyMatch(
            behind ->
                SuspendedTables.Table.of(behind).matches(table)
                    || !Collections.disjoint(
                        behind.nameAndAncestors(), table.nameAndAncestors()))) {
      finish(unit, changes);
    }
  }

  /** Call before a schema event that may change any table. */
  void beforeSchemaChange(CommitUnit unit, List<Change> changes) {
    if (state.pending != 0 && !unit.equals(endingUnit)) {
      finish(unit, changes);
    }
  }

  private void finish(CommitUnit unit, List<Change> changes) {
    flush(unit, changes);
    changes.add(new ReloadChange(unit, ReloadChange.Kind.FINISH, TABLE, 0, Map.of()));
    state.pending = 0;
    state.behind = Map.of();
  }
}
