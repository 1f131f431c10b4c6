package io.lockstep.sink.ddl;

import static java.util.Objects.requireNonNullElse;

import io.lockstep.postgres.catalog.CatalogReader;
import io.lockstep.postgres.definition.Definitions;
import io.lockstep.postgres.definition.ObjectKind;
import io.lockstep.postgres.definition.SchemaEvent;
import io.lockstep.postgres.definition.SchemaObject;
import java.sql.Connection;
import java.sql.SQLException;
import java.util.HashSet;
import java.util.Set;
import java.util.function.Predicate;

/**
 * Makes an event's definitions and the target's fit for the planner to compare.
 *
 * @param leftOut the names of the event's objects that the target does not get
 * @param isApplied whether the target's object of the same name is known to have been made from an
 *     object's printed SQL. Servers print the same definition differently, above all across
 *     versions.
 */
record PlannerInput(
    SchemaEvent event, Set<String> leftOut, Definitions live, Predicate<SchemaObject> isApplied) {
  /** The source's objects that the target should have now. */
  Definitions wanted(Connection target) throws SQLException {
    Definitions all = event.definitions().without(leftOut);
    Definitions now = all.without(all.withDependents(all.names(this::waitsForRows)));
    Set<String> empty = new HashSet<>();
    for (SchemaObject column : now.all()) {
      SchemaObject existing = live.find(column.name());
      if (column.kind() == ObjectKind.COLUMN
          && existing != null
          && !existing.agreesOn(column, "type", "collation")
          && !new CatalogReader(target).hasRows(column.get("table"))) {
        empty.add(column.name());
      }
    }
    return new Definitions(
        live.majorVersion(),
        now.all().stream().map(object -> followed(object, empty.contains(object.name()))).toList());
  }

  /** Marks the kinds whose planners ask. Materialized views are refreshed after the plan. */
  private static SchemaObject followed(SchemaObject object, boolean empty) {
    return switch (object.kind()) {
      case COLUMN -> (empty ? object.with("empty", "") : object).with("followed", "");
      case VIEW -> object.without("refresh").with("followed", "");
      case ENUM, ATTRIBUTE, SEQUENCE, IDENTITY -> object.with("followed", "");
      default -> object;
    };
  }

  /**
   * New keys and indexes are built after a load. A foreign key also waits while any table lacks
   * rows.
   */
  private boolean waitsForRows(SchemaObject object) {
    SchemaObject existing = live.find(object.name());
    if (object.kind() == ObjectKind.FOREIGN_KEY) {
      return event.held()
          && (existing == null || !(isApplied.test(object) || existing.hasSameDefinition(object)));
    }
    return existing == null
        && event.kind().precedesRows()
        && object.hasIndex()
        // From PostgreSQL 17 on, an index is built under a search path that its functions may not
        // work with.
        && object.uses().stream().noneMatch(used -> used.startsWith("pg_proc/"))
        && live.parts(requireNonNullElse(object.parent(), "")).stream()
            .noneMatch(part -> part.has("definition"));
  }

  /** The target's objects, without what an older source cannot have. */
  Definitions existing(Definitions wanted) {
    int source = event.definitions().majorVersion();
    return new Definitions(
        live.majorVersion(),
        live.all().stream()
            .filter(object -> source >= 17 || !object.has("maintain"))
            .map(
                object -> {
                  SchemaObject twin = wanted.find(object.name());
                  return twin != null && !twin.hasSameDefinition(object) && isApplied.test(twin)
                      ? object.withPrintedSqlOf(twin)
                      : object;
                })
            .toList());
  }
}
