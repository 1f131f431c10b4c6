package io.lockstep.source.load;

import static java.util.Objects.requireNonNull;
import static java.util.stream.Collectors.toMap;

import io.lockstep.postgres.jdbc.Sql;
import io.lockstep.postgres.snapshot.ExportedSnapshot;
import io.lockstep.postgres.trigger.SchemaLog;
import io.lockstep.protocol.RecordType;
import io.lockstep.source.catalog.PublishedTable;
import io.lockstep.source.config.SourceConfig;
import io.lockstep.source.publish.SlotNotes;
import io.lockstep.source.wal.UndecodableException;
import io.lockstep.source.wal.WalMessage;
import java.sql.Connection;
import java.sql.SQLException;
import java.util.HashSet;
import java.util.Map;
import java.util.Set;
import java.util.function.BiConsumer;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * What has happened to a load's tables between its snapshot and a later one.
 *
 * <p>A row that nobody has written since is on the same page in both, so the ranges stay good for
 * it. A table is <i>recopied</i> if its other rows cannot be found on a target by key, or if its
 * pages have moved.
 */
public final class InterruptedLoad {
  private static final Logger LOG = LoggerFactory.getLogger(InterruptedLoad.class);

  final LoadPlan plan;
  final LoadedTables tables;
  private final WalRange wal;
  private final Map<Long, PublishedTable> byOid;
  private final Set<Long> changed = new HashSet<>();
  private final Set<Long> recopied = new HashSet<>();

  /** A row is recent if its xmin is among so many ids from the plan's horizon on. */
  private long recentIds;

  private long schemaLog;
  private boolean hasOldKeys;
  private boolean schemaChanged;

  private InterruptedLoad(LoadPlan plan, LoadedTables tables, WalRange wal) {
    this.plan = plan;
    this.tables = tables;
    this.wal = wal;
    this.byOid = tables.loaded().stream().collect(toMap(PublishedTable::oid, table -> table));
  }

  /** Reads the WAL up to the new snapshot. Returns null if the load must start again. */
  public static @Nullable InterruptedLoad examine(
      SourceConfig config,
      Connection connection,
      ExportedSnapshot snapshot,
      SlotNotes.LoadNote note)
      throws SQLException, InterruptedException {
    InterruptedLoad load =
        new InterruptedLoad(
            LoadPlan.read(config, note.plan()),
            LoadedTables.read(config, snapshot),
            new WalRange(config, connection, note.offset().position().lsn(), snapshot.lsn()));
    try {
      if (load.tables.digest() == load.plan.digest()) {
        load.wal.read(load::take);
        if (!load.schemaChanged) {
          load.chooseRecopied(LoadPlan.of(config, snapshot, load.tables));
          load.recentIds =
              Sql.number(connection, "SELECT pg_snapshot_xmax(pg_current_snapshot())::text::int8")
                  - load.plan.horizon();
          return load;
        }
      }
      LOG.info("The load starts again, because the schema or the filters have changed");
    } catch (UndecodableException e) {
      LOG.info("The load starts again, because the WAL since its snapshot cannot be decoded");
    }
    return null;
  }

  private void take(WalMessage message) {
    if (message instanceof WalMessage.Relation relation) {
      schemaLog = relation.name().equals(SchemaLog.TABLE) ? relation.oid() : schemaLog;
      PublishedTable table = byOid.get(relation.oid());
      if (table != null && !table.relation().equals(relation)) {
        recopied.add(relation.oid());
      }
    } else if (message instanceof WalMessage.RowChange change) {
      changed.add(change.oid());
      schemaChanged |= change.oid() == schemaLog && change.op() == RecordType.INSERT;
      hasOldKeys |= change.before() != null && tables.keyed().contains(change.oid());
    } else if (message instanceof WalMessage.Truncate truncate) {
      recopied.addAll(truncate.oids());
    }
  }

  /**
   * Adds to the recopied tables. The partitions of one root go together, since they may share a
   * table of the target.
   */
  private void chooseRecopied(LoadPlan now) {
    Set<Long> roots = new HashSet<>();
    for (int i = 0; i < tables.loaded().size(); i++) {
      PublishedTable table = tables.loaded().get(i);
      LoadPlan.Division then = plan.divisions().get(i);
      if (recopied.contains(table.oid())
          || then.pages() == 0
          || now.divisions().get(i).pages() == 0
          || then.filenode() != table.storage().filenode()
          || (changed.contains(table.oid()) && !tables.keyed().contains(table.oid()))) {
        recopied.add(table.oid());
        roots.add(table.root());
      }
    }
    tables.loaded().stream()
        .filter(table -> table.root() != 0 && roots.contains(table.root()))
        .forEach(table -> recopied.add(table.oid()));
  }

  boolean recopies(PublishedTable table) {
    return recopied.contains(table.oid());
  }

  /** Whether some of a table's rows are replaced by key. */
  boolean mends(PublishedTable table) {
    return changed.contains(table.oid()) && !recopies(table);
  }

  /**
   * A condition in SQL that every row meets which was written since the load began. Other rows may
   * meet it too, and then still do in any later epoch.
   */
  String isRecent() {
    return "((%s.xmin::text::int8 - %s) & 4294967295 < %s)"
        .formatted(TableRange.ALIAS, plan.horizon(), recentIds);
  }

  /** Reads the WAL again, for the deletes and the key changes of the tables that are mended. */
  void readOldRows(BiConsumer<PublishedTable, WalMessage.RowChange> handler)
      throws SQLException, InterruptedException {
    if (hasOldKeys) {
      wal.read(
          message -> {
            if (message instanceof WalMessage.RowChange change
                && change.before() != null
                && byOid.containsKey(change.oid())
                && !recopied.contains(change.oid())) {
              handler.accept(requireNonNull(byOid.get(change.oid())), change);
            }
          });
    }
  }
}
