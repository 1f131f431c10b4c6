package io.lockstep.sink.table;

import static java.nio.charset.StandardCharsets.UTF_8;
import static java.util.Objects.requireNonNull;

import io.lockstep.protocol.MessageCodec;
import io.lockstep.protocol.Name;
import io.lockstep.protocol.Shape;
import io.lockstep.scheduler.Change;
import io.lockstep.sink.config.Routes;
import io.lockstep.sink.database.Sql;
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
 * Gives the target's tables the names that a reload shows. The source reloads every table that has
 * another name in one unit, so a table that is not in the unit, and whose name goes to another, has
 * been dropped.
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
  private record Claim(long oid, Name source, boolean partitioned, Change cause) {}

  private final Connection connection;
  private final Catalog catalog;
  private final Registry registry;
  private final Relations relations;
  private final Ddl ddl;
  private final Routes routes;

  /** The names that withheld DDL would have freed, and those that it would have given, by OID. */
  private final Set<Name> vacated = new HashSet<>();

  private final Map<Long, Name> given = new HashMap<>();

  Renames(
      Connection connection,
      Catalog catalog,
      Registry registry,
      Relations relations,
      Ddl ddl,
      Routes routes) {
    this.connection = connection;
    this.catalog = catalog;
    this.registry = registry;
    this.relations = relations;
    this.ddl = ddl;
    this.routes = routes;
  }

  void follow(List<Change> barriers) throws SQLException {
    Map<Long, Claim> claims = new LinkedHashMap<>();
    for (Change change : barriers) {
      Shape shape = change.table().shape();
      List<Long> ancestors = shape.definition().ancestorOids();
      if (change.kind() == Change.Kind.LOAD && shape.definition().oid() != 0) {
        for (int i = 0; i < ancestors.size(); i++) {
          claims.putIfAbsent(
              ancestors.get(i),
              new Claim(ancestors.get(i), shape.ancestors().get(i), true, change));
        }
        claims.put(
            shape.definition().oid(),
            new Claim(shape.definition().oid(), shape.table(), false, change));
      }
    }
    for (Claim claim : claims.values()) {
      Barrier.attempt(claim.cause(), () -> follow(claim, claims.keySet()));
    }
    ddl.refuseIfWithheld();
  }

  private void follow(Claim claim, Set<Long> alive) throws SQLException {
    Relations.Relation own = relations.byOid(claim.oid()).orElse(null);
    if (own != null && own.source().equals(claim.source())) {
      return;
    }
    Relations.Relation holder = relations.bySource(claim.source()).orElse(null);
    boolean dropped = holder != null && !alive.contains(holder.oid());
    if (holder != null && dropped && mayTakeOver(claim, own, holder)) {
      takeOver(claim, holder, alive);
      if (own != null) {
        // The table that it had until now stands for the dropped one, so that a later claim to that
        // name knows it for dead.
        relations.put(
            new Relations.Relation(
                holder.oid(), own.source(), own.target(), own.current(), own.shape()));
      }
      return;
    }
    if (holder != null) {
      setAside(claim.cause(), holder, dropped);
    }
    if (own != null) {
      move(claim.cause(), own, claim.source(), routes.target(claim.source()));
    }
  }

  /**
   * A dropped table's own has the target's indexes, grants and views, so it is kept for its
   * successor if it can be.
   */
  private boolean mayTakeOver(
      Claim claim, Relations.@Nullable Relation own, Relations.Relation holder)
      throws SQLException {
    if (claim.partitioned() != (holder.shape() == null)) {
      return false;
    }
    if (own == null || own.current() == null) {
      return true;
    }
    TargetTable table = catalog.table(own.current()).orElseThrow();
    return holder.target().equals(holder.current())
        && !claim.partitioned()
        && table.ancestors().isEmpty()
        && !table.hasChildren()
        && Sql.texts(connection, FOREIGN_KEYS, table.name().sql()).isEmpty();
  }

  private void takeOver(Claim claim, Relations.Relation holder, Set<Long> loaded)
      throws SQLException {
    Name table = holder.target();
    if (claim.partitioned()
        && table.equals(holder.current())
        && !ddl.isOperators()
        && !registry.anyMerged(table)
        && !isInUse(claim, table, loaded)
        && registry.otherStreams(table).isEmpty()) {
      Sql.execute(connection, "DELETE FROM " + table.sql());
      for (Name resident : registry.residents(table)) {
        registry.forget(resident);
      }
    }
    relations.put(
        new Relations.Relation(
            claim.oid(), claim.source(), table, holder.current(), holder.shape()));
  }

  /**
   * Whether a table already has rows of the claim's partitions, which this reload does not bring
   * again.
   */
  private boolean isInUse(Claim claim, Name table, Set<Long> loaded) throws SQLException {
    for (Name resident : registry.residents(table)) {
      if (relations
          .bySource(resident)
          .filter(each -> !loaded.contains(each.oid()))
          .map(Relations.Relation::shape)
          .filter(shape -> shape.definition().ancestorOids().contains(claim.oid()))
          .isPresent()) {
        return true;
      }
    }
    return false;
  }

  private void setAside(Change cause, Relations.Relation holder, boolean dropped)
      throws SQLException {
    if (dropped && holder.target().equals(holder.current())) {
      TargetTable table = catalog.table(holder.target()).orElseThrow();
      for (String statement : Sql.texts(connection, FOREIGN_KEYS, table.name().sql())) {
        ddl.run(cause, statement);
      }
      if (!table.ancestors().isEmpty()) {
        ddl.detach(cause, table);
      }
    }
    move(cause, holder, aside(holder.source(), holder.oid()), aside(holder.target(), holder.oid()));
  }

  private static Name aside(Name name, long oid) {
    return suffixed(name, "_replaced_" + oid);
  }

  /** It fits PostgreSQL's 63 bytes whatever the characters are. */
  private static Name suffixed(Name name, String suffix) {
    String stem = name.name();
    while (stem.getBytes(UTF_8).length > 40) {
      stem = stem.substring(0, stem.offsetByCodePoints(stem.length(), -1));
    }
    return new Name(name.schema(), stem + suffix);
  }

  /**
   * The operator may have renamed the table already; or have made another of the new name, which
   * then takes the load.
   */
  private void move(Change cause, Relations.Relation relation, Name source, Name target)
      throws SQLException {
    Name current = given.getOrDefault(relation.oid(), relation.current());
    if (current != null && relation.target().equals(current) && !target.equals(current)) {
      if ((catalog.table(target).isPresent() && !vacated.contains(target))
          || !registry.otherStreams(current).isEmpty()) {
        relations.forget(relation.oid());
        return;
      }
      rename(cause, relation, current, target);
      vacated.add(current);
      vacated.remove(target);
      given.put(relation.oid(), target);
      current = target;
    }
    registry.rename(relation.source(), source);
    if (current != null && !relation.target().equals(target)) {
      registry.retarget(relation.target(), target);
    }
    relations.put(
        new Relations.Relation(relation.oid(), source, target, current, relation.shape()));
  }

  private void rename(Change cause, Relations.Relation relation, Name from, Name to)
      throws SQLException {
    if (!catalog.hasSchema(to.schema())) {
      ddl.run(cause, "CREATE SCHEMA " + Name.quote(to.schema()));
    }
    Name at = from;
    if (!from.schema().equals(to.schema())) {
      for (String name :
          Sql.texts(connection, CLASHES, requireNonNull(relation.current()).sql(), to.schema())) {
        Name part = new Name(from.schema(), name);
        ddl.alter(
            cause,
            part,
            "RENAME TO "
                + Name.quote(
                    suffixed(
                            part,
                            "_"
                                + Long.toHexString(
                                    MessageCodec.digest(part + cause.unit().describe())))
                        .name()));
      }
      if (!from.name().equals(to.name())
          && catalog.table(new Name(to.schema(), from.name())).isPresent()) {
        at = aside(from, relation.oid());
        ddl.alter(cause, from, "RENAME TO " + Name.quote(at.name()));
      }
      ddl.alter(cause, at, "SET SCHEMA " + Name.quote(to.schema()));
      at = new Name(to.schema(), at.name());
    }
    if (!at.equals(to)) {
      ddl.alter(cause, at, "RENAME TO " + Name.quote(to.name()));
    }
  }
}
