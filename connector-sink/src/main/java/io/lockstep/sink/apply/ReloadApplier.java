package io.lockstep.sink.apply;

import io.lockstep.postgres.catalog.CatalogReader;
import io.lockstep.postgres.state.StagedReloadStore;
import io.lockstep.postgres.state.SuspendedTables;
import io.lockstep.protocol.CommitUnit;
import io.lockstep.protocol.RecordType;
import io.lockstep.protocol.StreamPosition;
import io.lockstep.protocol.TableSchema;
import io.lockstep.protocol.packed.StagedRows;
import io.lockstep.scheduler.batch.ReloadChange;
import io.lockstep.scheduler.regroup.Payload;
import io.lockstep.sink.config.SinkConfig;
import io.lockstep.sink.decode.ChangeDecoder;
import io.lockstep.sink.schema.SchemaFollower;
import io.lockstep.sink.schema.TableMappings;
import java.sql.SQLException;
import java.util.ArrayList;
import java.util.Collection;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.stream.Stream;

/**
 * Carries out the steps of staged reloads in one connection's open transaction. A row lock on the
 * pending reload lets one connection at a time apply its rows.
 */
public record ReloadApplier(
    StatementPipeline statements,
    SinkConfig config,
    SchemaFollower follower,
    String stream,
    ConflictLog log) {
  private StagedReloadStore store() {
    return new StagedReloadStore(statements.connection(), stream);
  }

  private SuspendedTables suspended() {
    return new SuspendedTables(statements.connection(), stream);
  }

  void apply(ReloadChange change) throws SQLException {
    switch (change.kind()) {
      case END -> end(change);
      case FINISH -> {
        applyStaged();
        store().finish();
      }
      case DISCARD -> store().discard();
      case SUSPEND -> {
        for (TableSchema table : change.schemas().values()) {
          suspended().add(SuspendedTables.Table.of(table));
        }
      }
      case RESUME -> {
        for (SuspendedTables.Table table : suspended().all()) {
          if (change.schemas().values().stream().anyMatch(table::matches)) {
            suspended().remove(table);
          }
        }
      }
    }
  }

  private void end(ReloadChange change) throws SQLException {
    store()
        .end(
            new StagedReloadStore.Reload(
                change.reload(), change.unit().to().lsn(), change.schemas(), false));
    // The unit's first event may have just made a table, whose foreign keys its last one checks.
    if (config.followsSchemaEvents() && anyEmpty(change.schemas().values())) {
      applyStaged();
    }
  }

  private boolean anyEmpty(Collection<TableSchema> tables) throws SQLException {
    CatalogReader catalog = new CatalogReader(statements.connection());
    for (TableSchema table : tables) {
      if (CatalogReader.exists(statements.connection(), table.table())
          && !catalog.hasRows(table.table().sql())) {
        return true;
      }
    }
    return false;
  }

  /** Applies all that is staged of the pending reload. Returns false if there is none. */
  public boolean applyStaged() throws SQLException {
    StagedReloadStore.Reload reload = store().lock().orElse(null);
    if (reload == null) {
      return false;
    }
    // A table that was suspended since the reload ended is left to the next one.
    Map<Long, TableSchema> tables = new LinkedHashMap<>(reload.schemas());
    for (SuspendedTables.Table table : suspended().all()) {
      tables.values().removeIf(table::matches);
    }
    ChangeDecoder decoder = new ChangeDecoder(config, stream, tables::get);
    TableMappings mappings = new TableMappings(config, follower, stream);
    SerialApplier serial =
        new SerialApplier(
            statements.connection(),
            config,
            mappings,
            new StrictApplier(statements, config, mappings, log),
            log,
            this);
    Pass pass = new Pass(reload, tables.keySet(), decoder, serial);
    if (!reload.loaded()) {
      CommitUnit unit = unit(CommitUnit.Kind.RELOAD, reload.lsn(), 0, 0);
      serial.apply(
          decoder.decode(
              Stream.of(RecordType.DESCRIBE, RecordType.LOAD)
                  .flatMap(
                      op ->
                          tables.keySet().stream().map(id -> new Payload.TableMarker(unit, op, id)))
                  .toList()));
      apply(pass, true);
      store().markLoaded();
    }
    apply(pass, false);
    return true;
  }

  /** What one call of {@link #applyStaged} works with. */
  private record Pass(
      StagedReloadStore.Reload reload,
      Set<Long> tables,
      ChangeDecoder decoder,
      SerialApplier serial) {}

  private void apply(Pass pass, boolean copied) throws SQLException {
    StringBuilder text = new StringBuilder();
    for (long at = -1, last = store().last(pass.reload(), copied); at < last; ) {
      List<Payload> payloads = new ArrayList<>();
      for (StagedReloadStore.Piece piece : store().take(pass.reload(), copied, at, last)) {
        at = piece.number();
        text.append(piece.text());
        if (piece.last()) {
          payloads.add(
              new Payload.Rows(
                  copied
                      ? unit(CommitUnit.Kind.RELOAD, pass.reload().lsn(), 0, 0)
                      : unit(CommitUnit.Kind.TRANSACTION, piece.lsn(), piece.xid(), piece.micros()),
                  StagedRows.read(text.toString()).stream()
                      .filter(event -> pass.tables().contains(event.schemaId()))
                      .toList()));
          text = new StringBuilder();
        }
      }
      pass.serial().apply(pass.decoder().decode(payloads));
    }
  }

  /** A unit with as much as messages, skips and the conflict log need of one. */
  private static CommitUnit unit(CommitUnit.Kind kind, long end, long xid, long micros) {
    return new CommitUnit(0, 0, kind, StreamPosition.at(end), StreamPosition.at(end), xid, micros);
  }
}
