package io.lockstep.source.ddl;

import static java.util.stream.Collectors.toSet;

import io.lockstep.postgres.catalog.PublishableTable;
import io.lockstep.postgres.definition.DefinitionReader;
import io.lockstep.postgres.definition.Definitions;
import io.lockstep.postgres.jdbc.Sql;
import io.lockstep.postgres.snapshot.ExportedSnapshot;
import io.lockstep.postgres.trigger.SchemaLog;
import io.lockstep.source.catalog.PublishedTable;
import io.lockstep.source.catalog.SourcePublication;
import io.lockstep.source.config.SourceConfig;
import io.lockstep.source.schema.CapturedTables;
import java.sql.Connection;
import java.sql.SQLException;
import java.sql.SQLTransientException;
import java.util.HashSet;
import java.util.List;
import java.util.Optional;
import java.util.Set;

/** Reads every definition from the snapshot of a load or a reload. */
record SnapshotDefinitions(
    SourceConfig config, Connection connection, CapturedTables captured, DefinitionFilter filter) {
  /** A snapshot's definitions as sinks get them, and its captured tables. */
  record Read(Definitions definitions, List<PublishedTable> tables) {}

  /**
   * Also reviews the snapshot's tables, so that the reload has each that the stream lacks.
   *
   * @throws SQLTransientException if another snapshot must be taken
   */
  Read read(ExportedSnapshot snapshot, List<PublishedTable> tables) throws SQLException {
    Connection old = snapshot.connection();
    Set<Long> published = tables.stream().map(PublishedTable::oid).collect(toSet());
    List<PublishableTable> unpublished =
        config.tables().capturedTables(old).stream()
            .filter(table -> !published.contains(table.oid()))
            .toList();
    Optional<PublishableTable> pending =
        unpublished.stream().filter(table -> table.owned() && !table.isUnpublishable()).findAny();
    if (pending.isPresent() && config.managesPublication(old)) {
      new SourcePublication(config, connection).update();
      throw new SQLTransientException("table " + pending.get().name() + " has yet to be published");
    }
    Definitions definitions = readAtSnapshot(old);
    captured.reviewAll(tables);
    Set<String> heldBack = new HashSet<>();
    for (PublishedTable table : tables) {
      if (captured.isSuspended(table.oid()) && captured.whyNotReloadable(table).isPresent()) {
        table.oidAndParents().forEach(oid -> heldBack.add("pg_class/" + oid));
      }
    }
    Set<Long> rowless = unpublished.stream().map(PublishableTable::oid).collect(toSet());
    return new Read(
        filter.apply(DefinitionFilter.withoutKeysTo(rowless, definitions), heldBack), tables);
  }

  /**
   * The functions that print definitions see the latest catalog, so no DDL may have committed since
   * the snapshot.
   */
  private Definitions readAtSnapshot(Connection old) throws SQLException {
    String snapshot = Sql.text(old, "SELECT pg_current_snapshot()");
    SchemaLog log = new SchemaLog(connection, config.slot());
    String digest = new SchemaLog(old, config.slot()).catalogDigest();
    try {
      // The savepoint gives back the locks that printing takes.
      Sql.execute(old, "SAVEPOINT describing; SET LOCAL lock_timeout = '1s'");
      Definitions definitions = DefinitionReader.read(old);
      Sql.execute(old, "ROLLBACK TO describing; RELEASE describing");
      if (!log.hasGrownSince(snapshot) && log.catalogDigest().equals(digest)) {
        return definitions;
      }
    } catch (SQLException | RuntimeException e) {
      if (!log.hasGrownSince(snapshot) && log.catalogDigest().equals(digest)) {
        throw e;
      }
    }
    throw new SQLTransientException("the schema changed while it was read");
  }
}
