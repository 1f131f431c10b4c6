package io.lockstep.sink.schema;

import static java.nio.charset.StandardCharsets.UTF_8;
import static java.util.Objects.requireNonNull;

import io.lockstep.postgres.catalog.CatalogReader;
import io.lockstep.postgres.catalog.TableDefinition;
import io.lockstep.postgres.jdbc.Sql;
import io.lockstep.postgres.state.Relations;
import io.lockstep.postgres.state.TableMappingStore;
import io.lockstep.protocol.ControlMessageCodec;
import io.lockstep.protocol.QualifiedName;
import io.lockstep.protocol.TableSchema;
import io.lockstep.scheduler.batch.TableChange;
import io.lockstep.sink.config.TableRouter;
import java.sql.Connection;
import java.sql.SQLException;
import java.util.HashMap;
import java.util.HashSet;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import org.jspecify.annotations.Nullable;

/**
 * Renames the target's tables to the names that a reload shows. The source reloads all renamed
 * tables in one unit. So if a table is not in the unit, and another takes its name, it has been
 * dropped.
 */
final class Renames {
  /** The foreign keys from a table or to it, each as the statement that drops it. */
  private static final String FOREIGN_KEYS =
      "SELECT format('ALTER TABLE %s DROP CONSTRAINT %I', conrelid::regclass, conname) FROM pg_constraint WHERE contype = 'f' AND conparentid = 0 AND to_regclass(?) IN (conrelid, confrelid)";

  /**
   * The indexes and sequences that would move with a table, and whose names another schema has
   * already.
   */
  private static final String CLASHES =
      """
    SELECT DISTINCT c.relname FROM to_regclass(?) t, LATERAL (SELECT indexrelid FROM pg_index WHERE indrelid = t
      UNION SELECT objid FROM pg_depend WHERE (classid, refclassid, refobjid) = ('pg_class'::regclass, 'pg_class'::regclass, t)) part(oid)
    JOIN pg_class c USING (oid) JOIN pg_class other USING (relname) JOIN pg_namespace n ON n.oid = other.relnamespace
    WHERE c.relkind IN ('i', 'I', 'S') AND nspname = ?::name""";

  /** The name that a table has in the reload. */
  private record NewName(long oid, QualifiedName source, boolean partitioned, TableChange cause) {}

  private final Connection connection;
  private final CatalogReader catalog;
  private final TableMappingStore store;
  private final Relations relations;
  private final Ddl ddl;
  private final TableRouter router;

  /** The names that pending DDL would have freed, and those that it would have given, by OID. */
  private final Set<QualifiedName> vacated = new HashSet<>();

  private final Map<Long, QualifiedName> given = new HashMap<>();

  Renames(
      Connection connection,
      CatalogReader catalog,
      TableMappingStore store,
      Relations relations,
      Ddl ddl,
      TableRouter router) {
    this.connection = connection;
    this.catalog = catalog;
    this.store = store;
    this.relations = relations;
    this.ddl = ddl;
    this.router = router;
  }

  /**
   * Whether a table schema is from a source with schema.capture, which follows a rename with no
   * reload.
   */
  static boolean comesWithoutReload(TableChange change) {
    return change.kind() == TableChange.Kind.DESCRIBE
        && change.table().schema().ancestors().isEmpty()
        && !change.table().schema().definition().numbers().isEmpty();
  }

  void follow(List<TableChange> barriers) throws SQLException {
    Map<Long, NewName> newNames = new LinkedHashMap<>();
    for (TableChange change : barriers) {
      TableSchema schema = change.table().schema();
      List<Long> ancestors = schema.definition().ancestorOids();
      if ((change.kind() == TableChange.Kind.LOAD || comesWithoutReload(change))
          && schema.definition().oid() != 0) {
        for (int i = 0; i < ancestors.size(); i++) {
          newNames.putIfAbsent(
              ancestors.get(i),
              new NewName(ancestors.get(i), schema.ancestors().get(i), true, change));
        }
        newNames.put(
            schema.definition().oid(),
            new NewName(schema.definition().oid(), schema.table(), false, change));
      }
    }
    for (NewName newName : newNames.values()) {
      BarrierApplier.attempt(newName.cause(), () -> follow(newName, newNames.keySet()));
    }
    ddl.refuseIfPending();
  }

  private void follow(NewName newName, Set<Long> alive) throws SQLException {
    Relations.Relation own = relations.byOid(newName.oid()).orElse(null);
    if (own != null && own.source().equals(newName.source())) {
      return;
    }
    Relations.Relation holder = relations.bySource(newName.source()).orElse(null);
    // Without a reload, the holder of the name may have been renamed too, and keeps its rows.
    boolean dropped =
        holder != null
            && !alive.contains(holder.oid())
            && newName.cause().table().schema().definition().numbers().isEmpty();
    if (holder != null && dropped && mayTakeOver(newName, own, holder)) {
      takeOver(newName, holder, alive);
      if (own != null) {
        // Record its former target table under the dropped OID, so that a table which later takes
        // that name finds it dropped.
        relations.put(
            new Relations.Relation(
                holder.oid(), own.source(), own.target(), own.current(), own.schema()));
      }
      return;
    }
    if (holder != null) {
      setAside(newName.cause(), holder, dropped);
    }
    if (own != null) {
      move(newName.cause(), own, newName.source(), router.target(newName.source()));
    }
  }

  /**
   * Whether the table that takes a dropped table's name can reuse its target table. That keeps the
   * target's indexes, grants and views.
   */
  private boolean mayTakeOver(
      NewName newName, Relations.@Nullable Relation own, Relations.Relation holder)
      throws SQLException {
    if (newName.partitioned() != (holder.schema() == null)) {
      return false;
    }
    if (own == null || own.current() == null) {
      return true;
    }
    TableDefinition table = catalog.table(own.current()).orElseThrow();
    return holder.target().equals(holder.current())
        && !newName.partitioned()
        && table.ancestors().isEmpty()
        && !table.hasChildren()
        && Sql.texts(connection, FOREIGN_KEYS, table.name().sql()).isEmpty();
  }

  private void takeOver(NewName newName, Relations.Relation holder, Set<Long> loaded)
      throws SQLException {
    QualifiedName table = holder.target();
    if (newName.partitioned()
        && table.equals(holder.current())
        && ddl.policy().ownsTables()
        && !store.anyMerged(table)
        && !isInUse(newName, table, loaded)
        && store.otherStreams(table).isEmpty()) {
      Sql.execute(connection, "DELETE FROM " + table.sql());
      for (QualifiedName sourceTable : store.sourceTables(table)) {
        store.forget(sourceTable);
      }
    }
    relations.put(
        new Relations.Relation(
            newName.oid(), newName.source(), table, holder.current(), holder.schema()));
  }

  /** Whether the table has rows of partitions of {@code newName} that this reload leaves out. */
  private boolean isInUse(NewName newName, QualifiedName table, Set<Long> loaded)
      throws SQLException {
    for (QualifiedName sourceTable : store.sourceTables(table)) {
      if (relations
          .bySource(sourceTable)
          .filter(each -> !loaded.contains(each.oid()))
          .map(Relations.Relation::schema)
          .filter(schema -> schema.definition().ancestorOids().contains(newName.oid()))
          .isPresent()) {
        return true;
      }
    }
    return false;
  }

  private void setAside(TableChange cause, Relations.Relation holder, boolean dropped)
      throws SQLException {
    if (dropped && holder.target().equals(holder.current())) {
      TableDefinition table = catalog.table(holder.target()).orElseThrow();
      for (String statement : Sql.texts(connection, FOREIGN_KEYS, table.name().sql())) {
        ddl.run(cause, statement);
      }
      if (!table.ancestors().isEmpty()) {
        ddl.detach(cause, table);
      }
    }
    move(cause, holder, aside(holder.source(), holder.oid()), aside(holder.target(), holder.oid()));
  }

  private static QualifiedName aside(QualifiedName name, long oid) {
    return suffixed(name, "_replaced_" + oid);
  }

  /** Appends a suffix, first shortening the name so that the result fits in 63 bytes. */
  private static QualifiedName suffixed(QualifiedName name, String suffix) {
    String stem = name.name();
    while (stem.getBytes(UTF_8).length > 40) {
      stem = stem.substring(0, stem.offsetByCodePoints(stem.length(), -1));
    }
    return new QualifiedName(name.schema(), stem + suffix);
  }

  /**
   * Renames a target table and records that. Runs no DDL if the operator has renamed it already, or
   * has created a table of the new name, which then takes the load.
   */
  private void move(
      TableChange cause, Relations.Relation relation, QualifiedName source, QualifiedName target)
      throws SQLException {
    QualifiedName current = given.getOrDefault(relation.oid(), relation.current());
    if (current != null && relation.target().equals(current) && !target.equals(current)) {
      if ((catalog.table(target).isPresent() && !vacated.contains(target))
          || !store.otherStreams(current).isEmpty()) {
        relations.forget(relation.oid());
        return;
      }
      rename(cause, relation, current, target);
      vacated.add(current);
      vacated.remove(target);
      given.put(relation.oid(), target);
      current = target;
    }
    store.rename(relation.source(), source);
    if (current != null && !relation.target().equals(target)) {
      store.retarget(relation.target(), target);
    }
    relations.put(
        new Relations.Relation(relation.oid(), source, target, current, relation.schema()));
  }

  private void rename(
      TableChange cause, Relations.Relation relation, QualifiedName from, QualifiedName to)
      throws SQLException {
    if (!catalog.hasSchema(to.schema())) {
      ddl.run(cause, "CREATE SCHEMA " + QualifiedName.quote(to.schema()));
    }
    QualifiedName at = from;
    if (!from.schema().equals(to.schema())) {
      for (String name :
          Sql.texts(connection, CLASHES, requireNonNull(relation.current()).sql(), to.schema())) {
        QualifiedName part = new QualifiedName(from.schema(), name);
        ddl.alter(
            cause,
            part,
            "RENAME TO "
                + QualifiedName.quote(
                    suffixed(
                            part,
                            "_"
                                + Long.toHexString(
                                    ControlMessageCodec.digest(part + cause.unit().describe())))
                        .name()));
      }
      if (!from.name().equals(to.name())
          && catalog.table(new QualifiedName(to.schema(), from.name())).isPresent()) {
        at = aside(from, relation.oid());
        ddl.alter(cause, from, "RENAME TO " + QualifiedName.quote(at.name()));
      }
      ddl.alter(cause, at, "SET SCHEMA " + QualifiedName.quote(to.schema()));
      at = new QualifiedName(to.schema(), at.name());
    }
    if (!at.equals(to)) {
      ddl.alter(cause, at, "RENAME TO " + QualifiedName.quote(to.name()));
    }
  }
}
