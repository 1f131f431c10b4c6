package io.lockstep.sink.schema;

import static java.util.stream.Collectors.joining;
import static java.util.stream.Collectors.toSet;

import io.lockstep.postgres.catalog.CatalogReader;
import io.lockstep.postgres.catalog.TableDefinition;
import io.lockstep.postgres.jdbc.Sql;
import io.lockstep.postgres.state.Relations;
import io.lockstep.postgres.state.TableMappingStore;
import io.lockstep.protocol.CommitUnit;
import io.lockstep.protocol.QualifiedName;
import io.lockstep.scheduler.batch.TableChange;
import io.lockstep.sink.config.SinkConfig;
import io.lockstep.sink.config.TableRouter;
import io.lockstep.sink.target.CannotApplyException;
import java.sql.Connection;
import java.sql.SQLException;
import java.util.ArrayList;
import java.util.Collection;
import java.util.List;
import java.util.Map;
import java.util.Set;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** Removes the rows that a load or a truncate replaces, and no others. */
public final class TableTruncator {
  private static final Logger LOG = LoggerFactory.getLogger(TableTruncator.class);

  private final Connection connection;
  private final CatalogReader catalog;
  private final TableMappingStore store;
  private final Relations relations;
  private final TargetTableResolver resolver;
  private final TableRouter router;
  private final SinkConfig.ExistingRows policy;
  private final SchemaPolicy schemaPolicy;
  private final List<TableChange> occupied = new ArrayList<>();

  TableTruncator(
      Connection connection,
      TableMappingStore store,
      Relations relations,
      TargetTableResolver resolver,
      SinkConfig config,
      SchemaPolicy schemaPolicy) {
    this.relations = relations;
    this.schemaPolicy = schemaPolicy;
    this.connection = connection;
    this.catalog = new CatalogReader(connection);
    this.store = store;
    this.resolver = resolver;
    this.router = config.router();
    this.policy = config.existingRows();
  }

  /**
   * Deletes the rows that the loads into one table replace. Says whether the loads must be merged
   * with rows that stay.
   */
  boolean forLoad(TableDefinition table, List<TableChange> loads, Set<QualifiedName> allLoaded)
      throws SQLException {
    TableChange first = loads.get(0);
    List<QualifiedName> sourceTables = store.sourceTables(table.name());
    List<TableChange> returning =
        loads.stream().filter(load -> sourceTables.contains(load.table().name())).toList();
    if (first.unit().kind() == CommitUnit.Kind.RELOAD && !returning.isEmpty()) {
      schemaPolicy.beforeReload(first);
    }
    if (!schemaPolicy.ownsTables()) {
      return false;
    }
    boolean ours =
        !sourceTables.isEmpty()
            && store.otherStreams(table.name()).isEmpty()
            && !store.anyMerged(table.name());
    boolean initial =
        first.unit().kind() == CommitUnit.Kind.START
            || (first.unit().kind() == CommitUnit.Kind.SNAPSHOT_CHUNK
                && !schemaPolicy.loadsOverlapChanges()
                && !anyFromThisLoad(sourceTables, allLoaded));
    if (initial) {
      for (QualifiedName sourceTable : sourceTables) {
        store.forget(sourceTable);
      }
    } else if (returning.isEmpty()
        && (!sourceTables.isEmpty() || first.kind() == TableChange.Kind.DETACH)) {
      return !ours
          && first.kind() == TableChange.Kind.LOAD; // New partitions join others in their table.
    } else if (!allLoaded.containsAll(sourceTables)) {
      throw resolver.inseparable(
          returning.get(0), table.name(), "is being loaded again, or has been dropped");
    }
    if (!catalog.hasRows(table.rows())) {
      return false;
    }
    if (!ours && policy == SinkConfig.ExistingRows.MERGE) {
      LOG.warn(
          "Table {} has rows that the stream did not write. Those that the load does not overwrite stay.",
          table.name());
      return true;
    }
    if (ours || policy == SinkConfig.ExistingRows.REPLACE) {
      requireNoCaughtRows(table, first, initial ? null : allLoaded);
      requireUnshared(table, first);
      // Unlike TRUNCATE, this leaves the old rows to the readers who began before it.
      Sql.execute(connection, "DELETE FROM " + table.rows());
    } else {
      occupied.add(first);
    }
    return false;
  }

  /**
   * Whether an earlier group of the initial load had one of these tables. The load began by
   * forgetting every OID.
   */
  private boolean anyFromThisLoad(List<QualifiedName> sourceTables, Set<QualifiedName> group)
      throws SQLException {
    for (QualifiedName sourceTable : sourceTables) {
      if (!group.contains(sourceTable) && relations.bySource(sourceTable).isPresent()) {
        return true;
      }
    }
    return false;
  }

  void refuseIfOccupied() {
    if (!occupied.isEmpty()) {
      throw new CannotApplyException(
          occupied.get(0).unit(),
          ": the target already has rows for "
              + occupied.stream().map(load -> load.table().name().toString()).collect(joining(", "))
              + ". Empty those tables, or set load.existing.rows to replace or merge, and restart the task."
              + schemaPolicy.adviceForExistingRows());
    }
  }

  /** Truncates tables in one statement, as the foreign keys between them require. */
  void truncate(Map<TableDefinition, List<TableChange>> truncates) throws SQLException {
    Set<QualifiedName> all =
        truncates.values().stream()
            .flatMap(List::stream)
            .map(change -> change.table().name())
            .collect(toSet());
    for (Map.Entry<TableDefinition, List<TableChange>> each : truncates.entrySet()) {
      TableChange first = each.getValue().get(0);
      List<QualifiedName> sourceTables = store.sourceTables(each.getKey().name());
      if (!all.containsAll(sourceTables)
          || (resolver.isStoredInAncestor(first, each.getKey().name())
              && store.anyMerged(each.getKey().name()))) {
        throw resolver.inseparable(first, each.getKey().name(), "was truncated");
      }
      requireNoCaughtRows(each.getKey(), first, all);
      requireUnshared(each.getKey(), first);
    }
    truncate(connection, truncates.keySet());
  }

  /** Truncates the tables, or deletes their rows if a foreign key forbids that. */
  public static void truncate(Connection connection, Collection<TableDefinition> tables)
      throws SQLException {
    String[] names = tables.stream().map(table -> table.name().sql()).toArray(String[]::new);
    if (Sql.anyTrue(
        connection,
        """
        WITH listed AS (SELECT unnest(ARRAY(SELECT relid FROM pg_partition_tree(t)) || t)::oid AS oid FROM unnest(?::regclass[]) t)
        SELECT true FROM pg_constraint WHERE contype = 'f' AND confrelid IN (TABLE listed) AND conrelid NOT IN (TABLE listed) LIMIT 1
        """,
        (Object) names)) {
      // TRUNCATE fails on a foreign key from an unlisted table, even in the replica role.
      for (TableDefinition table : tables) {
        Sql.execute(connection, "DELETE FROM " + table.rows());
      }
    } else {
      Sql.execute(
          connection,
          tables.stream().map(TableDefinition::rows).collect(joining(", ", "TRUNCATE ", "")));
    }
  }

  /**
   * Refuses to empty a default partition that also has the rows of source partitions which are not
   * being emptied. A null {@code emptied} means that all are.
   */
  private void requireNoCaughtRows(
      TableDefinition table, TableChange change, @Nullable Set<QualifiedName> emptied)
      throws SQLException {
    if (emptied == null || !table.partition()) {
      return;
    }
    List<QualifiedName> others = new ArrayList<>();
    for (QualifiedName source : store.partitionsCaughtBy(table.name())) {
      if (!emptied.contains(source) && catalog.table(router.target(source)).isEmpty()) {
        others.add(source);
      }
    }
    if (!others.isEmpty()) {
      throw new CannotApplyException(
          change,
          "it is emptied or loaded again, but on the target it also has the rows of %s, which have no partition there. Move those rows into partitions of these names, and restart the task."
              .formatted(others));
    }
  }

  private void requireUnshared(TableDefinition table, TableChange change) throws SQLException {
    List<String> others = store.otherStreams(table.name());
    if (!others.isEmpty()) {
      throw new CannotApplyException(
          change,
          "emptying "
              + table.name()
              + " would remove the rows of the streams "
              + others
              + " too. Give each stream its own table with"
              + " schema.map or table.map, or load with load.existing.rows=merge. If those streams have ended, delete their rows from lockstep.tables."
              + " Then restart the task."
              + CannotApplyException.skipHint(change.unit()));
    }
  }
}
