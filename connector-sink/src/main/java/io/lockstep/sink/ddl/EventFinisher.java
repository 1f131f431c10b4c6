package io.lockstep.sink.ddl;

import static java.util.Objects.requireNonNull;

import io.lockstep.postgres.definition.Definitions;
import io.lockstep.postgres.definition.ObjectKind;
import io.lockstep.postgres.definition.Plan;
import io.lockstep.postgres.definition.Planner;
import io.lockstep.postgres.definition.SchemaEvent;
import io.lockstep.postgres.definition.SchemaObject;
import io.lockstep.postgres.jdbc.Sql;
import io.lockstep.postgres.state.ObjectStore;
import java.sql.SQLException;
import java.util.List;
import java.util.Set;

/**
 * Does what an event asks for that no difference in definitions shows.
 *
 * @param leftOut the names of the event's objects that the target does not get
 */
record EventFinisher(DdlSession session, SchemaEvent event, Set<String> leftOut) {
  /** A partition is analyzed with its root. */
  private static final String TO_ANALYZE =
      """
    SELECT t::text FROM unnest(?::regclass[]) t JOIN pg_class c ON c.oid = t
    WHERE NOT relispartition AND (relkind = 'p' OR pg_relation_size(t) > 0)""";

  /** Only those of tables without parents and children can be renamed. */
  private static final String NOT_NULL_RENAMES =
      """
      SELECT format('ALTER TABLE %s RENAME CONSTRAINT %I TO %I', t, conname, usual)
      FROM unnest(?::regclass[]) t JOIN pg_class r ON r.oid = t JOIN pg_constraint ON conrelid = t JOIN pg_attribute ON (attrelid, attnum) = (t::oid, conkey[1]),
        concat(relname, '_', attname, '_not_null') usual
      WHERE contype = 'n' AND coninhcount = 0 AND NOT relhassubclass AND conname <> usual AND octet_length(usual) < 64
        AND NOT EXISTS (SELECT FROM pg_constraint WHERE conrelid = t AND conname = usual::name)""";

  /**
   * {@code entries} are those from before the event, and {@code live} is the target after its plan.
   */
  void finish(Definitions live, List<ObjectStore.Entry> entries) throws SQLException {
    for (SchemaObject routine : Omissions.unownedDefiners(event.definitions(), leftOut)) {
      session.run("REVOKE ALL ON ROUTINE " + routine.name().split(" ", 2)[1] + " FROM PUBLIC");
    }
    updateExtensions(entries);
    if (event.kind() == SchemaEvent.Kind.AFTER_LOAD) {
      analyze();
    }
    if (!event.kind().precedesRows()) {
      nameNotNulls();
      refreshViews(live, entries);
    }
  }

  /**
   * Gives the loaded tables their statistics, so that the first queries need not wait for
   * autovacuum.
   */
  private void analyze() throws SQLException {
    for (String table : Sql.texts(session.connection(), TO_ANALYZE, tables())) {
      session.run("ANALYZE " + table);
    }
  }

  /** The names of the event's tables, as one parameter. */
  private Object tables() {
    return event.definitions().all().stream()
        .filter(table -> table.kind() == ObjectKind.TABLE && !leftOut.contains(table.name()))
        .map(table -> table.get("table"))
        .toArray(String[]::new);
  }

  private void updateExtensions(List<ObjectStore.Entry> entries) throws SQLException {
    for (ObjectStore.Entry entry : entries) {
      SchemaObject extension =
          entry.detail() == null ? null : event.definitions().find(entry.object());
      if (extension != null
          && extension.has("version")
          && !extension.get("version").equals(entry.detail())
          && !leftOut.contains(extension.name())) {
        session.run(
            new Plan.Step(extension, "ALTER EXTENSION " + extension.get("identifier") + " UPDATE"),
            null);
      }
    }
  }

  /**
   * Gives NOT NULL constraints their usual names after a rename, if the source is too old to name
   * them.
   */
  private void nameNotNulls() throws SQLException {
    if (event.definitions().majorVersion() < 18 && Sql.majorVersion(session.connection()) >= 18) {
      for (String rename : Sql.texts(session.connection(), NOT_NULL_RENAMES, tables())) {
        session.run(rename);
      }
    }
  }

  /** In a held unit a materialized view is only emptied. The reload's last event fills it. */
  private void refreshViews(Definitions live, List<ObjectStore.Entry> entries) throws SQLException {
    Definitions described = event.definitions();
    for (ObjectStore.Entry entry : entries) {
      if (entry.address() != null
          && event.refreshed().contains(entry.address())
          && !described.has(entry.object())) {
        session.run("REFRESH " + entry.object() + " WITH NO DATA");
      }
    }
    Set<String> views =
        Set.copyOf(
            described.names(view -> view.has("materialized") && !leftOut.contains(view.name())));
    for (SchemaObject view : Planner.inDependencyOrder(described, views)) {
      SchemaObject existing = live.find(view.name());
      boolean populated = existing != null && existing.has("refresh");
      boolean stale =
          !populated
              || event.refreshed().contains(requireNonNull(view.address()))
              || event.kind().isOfInitialLoad();
      if (view.has("refresh") && stale && !event.held()) {
        session.run(new Plan.Step(view, view.get("refresh")), null);
      } else if (populated && (stale || !view.has("refresh"))) {
        session.run("REFRESH MATERIALIZED VIEW " + view.get("view") + " WITH NO DATA");
      }
    }
  }
}
