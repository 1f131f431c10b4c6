package io.lockstep.sink.ddl;

import io.lockstep.postgres.definition.ObjectName;
import io.lockstep.postgres.definition.SchemaEvent;
import io.lockstep.postgres.definition.SchemaObject;
import io.lockstep.postgres.jdbc.Sql;
import io.lockstep.postgres.state.ObjectStore;
import io.lockstep.postgres.state.TableMappingStore;
import io.lockstep.sink.config.SinkConfig;
import java.sql.SQLException;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;

/**
 * Empties the tables that await a reload, so that DDL neither converts nor checks rows that are out
 * of date. It drops the source's foreign keys to them, which the reload's last event adds again.
 */
record TableEmptier(SinkConfig config, DdlSession session, ObjectStore store) {
  private static final String FOREIGN_KEYS =
      """
      SELECT format('constraint %I on %s', conname, conrelid::regclass), format('ALTER TABLE %s DROP CONSTRAINT %I', conrelid::regclass, conname)
      FROM pg_constraint WHERE contype = 'f' AND conparentid = 0
        AND confrelid = ANY (ARRAY(SELECT unnest(t::oid || ARRAY(SELECT relid::oid FROM pg_partition_ancestors(t))) FROM unnest(?::regclass[]) t))""";

  void empty(SchemaEvent event, List<ObjectStore.Entry> entries) throws SQLException {
    // A new load replaces every table that an earlier one has filled.
    boolean all = event.kind() == SchemaEvent.Kind.BEFORE_LOAD;
    List<String> tables = new ArrayList<>();
    for (ObjectStore.Entry entry :
        all || event.reloading().isEmpty() ? entries : store.around(event.reloading())) {
      if (entry.object().startsWith("table ")
          && (all
              ? entry.leftOut() == null && isFilledByStream(entry)
              : entry.address() != null
                  && event.reloading().contains(entry.address())
                  && isWanted(entry, event))) {
        tables.addAll(
            Sql.texts(
                session.connection(),
                "SELECT oid::regclass FROM pg_class WHERE oid = to_regclass(?) AND relkind = 'r'",
                ObjectName.in(entry.object()).orElseThrow().sql()));
      }
    }
    if (tables.isEmpty()) {
      return;
    }
    Map<String, String> keys =
        Sql.map(
            session.connection(),
            FOREIGN_KEYS,
            row -> row.getString(1),
            row -> row.getString(2),
            (Object) tables.toArray(String[]::new));
    for (ObjectStore.Entry entry :
        keys.isEmpty() ? List.<ObjectStore.Entry>of() : store.around(keys.keySet())) {
      String drop = keys.remove(entry.object());
      if (drop != null && entry.leftOut() == null) {
        session.run(drop);
      }
    }
    for (String table : tables) {
      // Unlike TRUNCATE, this leaves the old rows to the readers who began before it.
      Sql.execute(session.connection(), "DELETE FROM ONLY " + table);
      session.endPiece();
    }
  }

  /** A table that has been left out is emptied only if it is about to be loaded. */
  private boolean isWanted(ObjectStore.Entry entry, SchemaEvent event) {
    SchemaObject table = event.definitions().find(entry.object());
    return entry.leftOut() == null
        || (table != null
            && !table.has("left_out")
            && event.refreshed().contains(entry.top())
            && !config.skippedObjects().contains(entry.object()));
  }

  private boolean isFilledByStream(ObjectStore.Entry table) throws SQLException {
    return config.existingRows() == SinkConfig.ExistingRows.REPLACE
        || new TableMappingStore(session.connection(), store.stream())
            .destination(ObjectName.in(table.object()).orElseThrow().unquoted())
            .isPresent();
  }
}
