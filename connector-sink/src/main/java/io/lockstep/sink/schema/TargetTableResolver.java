package io.lockstep.sink.schema;

import static java.util.stream.Collectors.joining;

import io.lockstep.postgres.catalog.CatalogReader;
import io.lockstep.postgres.catalog.TableDefinition;
import io.lockstep.postgres.state.Relations;
import io.lockstep.postgres.state.TableMappingStore;
import io.lockstep.protocol.Column;
import io.lockstep.protocol.QualifiedName;
import io.lockstep.protocol.TableSchema;
import io.lockstep.scheduler.batch.TableChange;
import io.lockstep.sink.config.TableRouter;
import io.lockstep.sink.target.CannotApplyException;
import java.sql.SQLException;
import java.util.ArrayList;
import java.util.HashSet;
import java.util.List;
import java.util.Optional;
import java.util.Set;
import java.util.function.Predicate;
import org.jspecify.annotations.Nullable;

/**
 * Finds the table of the target that takes a source table's rows, and creates it if there is none.
 *
 * <p>A partition goes to the table of its own name, or else to the nearest ancestor that the target
 * has. Bounds are SQL, which a topic is never trusted with, so a partitioned table is created as a
 * parent with one inheriting table for each partition.
 */
final class TargetTableResolver {
  private final CatalogReader catalog;
  private final TableMappingStore store;
  private final Relations relations;
  private final Ddl ddl;
  private final TableRouter router;

  TargetTableResolver(
      CatalogReader catalog,
      TableMappingStore store,
      Relations relations,
      Ddl ddl,
      TableRouter router) {
    this.relations = relations;
    this.catalog = catalog;
    this.store = store;
    this.ddl = ddl;
    this.router = router;
  }

  /** The table's own name on the target, and then its ancestors'. */
  private List<QualifiedName> targetNames(TableSchema schema) {
    return schema.nameAndAncestors().stream().map(router::target).distinct().toList();
  }

  /** The table itself on the target, or else its nearest ancestor that exists there. */
  Optional<TableDefinition> nearest(TableSchema schema) throws SQLException {
    return firstOf(targetNames(schema));
  }

  private Optional<TableDefinition> firstOf(List<QualifiedName> names) throws SQLException {
    for (QualifiedName name : names) {
      Optional<TableDefinition> table = catalog.table(name);
      if (table.isPresent()) {
        return table;
      }
    }
    return Optional.empty();
  }

  /**
   * The table for the change's rows; or none, if the DDL that would make it is pending.
   *
   * @param previous the table's schema before, if that is known
   */
  Optional<TableDefinition> place(TableChange change, @Nullable TableSchema previous)
      throws SQLException {
    TableSchema schema = change.table().schema();
    List<QualifiedName> line = targetNames(schema);
    TableMappingStore.Destination destination = store.destination(schema.table()).orElse(null);
    TableDefinition found = firstOf(line).orElse(null);
    if (found != null && found.kind() != 'r' && !found.isPartitioned()) {
      throw new CannotApplyException(
          change,
          found.name()
              + " on the target is not a table. Drop it, or send the rows elsewhere with table.map, and restart the task.");
    }
    if (found != null && found.name().equals(line.get(0))) {
      followPartitioning(change, found, destination, line);
      if (previous != null) {
        followInheritance(change, found.name(), previous);
      }
      return Optional.of(found);
    }
    if (found != null
        && (found.isPartitioned()
            || !found.hasChildren()
            || (destination != null && destination.target().equals(found.name())))) {
      return Optional.of(found);
    }
    if (destination != null
        && destination.partition()
        && schema.ancestors().isEmpty()
        && catalog.table(destination.target()).isPresent()) {
      throw inseparable(change, destination.target(), "has been detached");
    }
    if (destination != null && change.kind() != TableChange.Kind.LOAD) {
      throw new CannotApplyException(
          change,
          "its rows were in %s, and the target now has no table %s. Restore or rename that table, or mend schema.map and table.map, and restart the task."
              .formatted(destination.target(), line.get(0)));
    }
    createHierarchy(change, line, found == null ? null : found.name(), 0);
    return catalog.table(line.get(0));
  }

  /**
   * Creates the tables of {@code targetNames} below {@code top} (all, if that is null), parents
   * first, down to index {@code lowest}.
   */
  private void createHierarchy(
      TableChange change, List<QualifiedName> line, @Nullable QualifiedName top, int lowest)
      throws SQLException {
    List<QualifiedName> parents =
        top != null ? List.of(top) : tablesOf(change.table().schema().definition().parentOids());
    for (int i = (top == null ? line.size() : line.indexOf(top)) - 1; i >= lowest; i--) {
      create(change, line.get(i), parents, i == 0);
      parents = List.of(line.get(i));
    }
  }

  /** The target's tables for these source OIDs, leaving out any that it lacks. */
  private List<QualifiedName> tablesOf(List<Long> oids) throws SQLException {
    List<QualifiedName> tables = new ArrayList<>();
    for (long oid : oids) {
      relations.byOid(oid).map(Relations.Relation::current).ifPresent(tables::add);
    }
    return tables;
  }

  /** Whether the change is to a partition whose rows are in an ancestor's table. */
  boolean isStoredInAncestor(TableChange change, QualifiedName target) {
    return !router.target(change.table().name()).equals(target);
  }

  /** Says that a partition's rows cannot be told from those of the others in its table. */
  CannotApplyException inseparable(TableChange change, QualifiedName shared, String event) {
    return new CannotApplyException(
        change,
        "this partition %s, but its rows are in %s with those of others. Move them into a table %s that is a partition of %s or inherits from it, and restart the task."
            .formatted(event, shared, router.target(change.table().name()), shared));
  }

  /**
   * Follows an ATTACH or a DETACH of a table that has a namesake on the target, or of one of its
   * ancestors.
   */
  private void followPartitioning(
      TableChange change,
      TableDefinition table,
      TableMappingStore.@Nullable Destination destination,
      List<QualifiedName> line)
      throws SQLException {
    boolean partition = !change.table().schema().ancestors().isEmpty();
    boolean wasPartition = destination != null && destination.partition();
    boolean moved = destination != null && !wasPartition;
    TableDefinition top = table;
    for (QualifiedName parent : table.ancestors()) {
      if ((wasPartition && !partition)
          || (change.kind() == TableChange.Kind.LOAD
              && !line.contains(parent)
              && relations.isPartitionedOnSource(parent))) {
        ddl.detach(change, top);
        moved = true;
        break;
      }
      top = catalog.table(parent).orElseThrow();
    }
    int place = line.indexOf(top.name());
    if (place < 0
        || place + 1 == line.size()
        || (place > 0 && change.kind() != TableChange.Kind.LOAD)) {
      return;
    }
    TableDefinition parent = firstOf(line.subList(place + 1, line.size())).orElse(null);
    if (parent != null && parent.isPartitioned()) {
      String bound =
          place == 0 && parent.name().equals(line.get(1))
              ? change.table().schema().definition().bound()
              : "";
      throw new CannotApplyException(
          change,
          "it is a partition of "
              + parent.name()
              + " on the source, but not on the target. Run this there"
              + (bound.isEmpty() ? ", with the source's bounds" : "")
              + ", and restart the task:"
              + ddl.script(
                  "ALTER TABLE "
                      + parent.name().sql()
                      + " ATTACH PARTITION "
                      + top.name().sql()
                      + " "
                      + (bound.isEmpty() ? "FOR VALUES ..." : bound)));
    }
    if (moved) {
      createHierarchy(change, line, parent == null ? null : parent.name(), place + 1);
      ddl.alter(change, top.name(), "INHERIT " + line.get(place + 1).sql());
    } else if (parent != null) {
      ddl.alter(change, top.name(), "INHERIT " + parent.name().sql());
    }
  }

  /** Follows INHERIT and NO INHERIT. */
  private void followInheritance(TableChange change, QualifiedName table, TableSchema previous)
      throws SQLException {
    List<Long> before = previous.definition().parentOids();
    List<Long> now = change.table().schema().definition().parentOids();
    for (QualifiedName parent :
        tablesOf(before.stream().filter(oid -> !now.contains(oid)).toList())) {
      if (catalog.inherits(table, parent)) {
        ddl.alter(change, table, "NO INHERIT " + parent.sql());
      }
    }
    for (QualifiedName parent :
        tablesOf(now.stream().filter(oid -> !before.contains(oid)).toList())) {
      if (!catalog.inherits(table, parent)) {
        ddl.alter(change, table, "INHERIT " + parent.sql());
      }
    }
  }

  private void create(
      TableChange change, QualifiedName name, List<QualifiedName> parents, boolean holdsRows)
      throws SQLException {
    TableSchema schema = change.table().schema();
    Set<String> inherited = new HashSet<>();
    for (QualifiedName parent : parents) {
      catalog.table(parent).ifPresent(table -> inherited.addAll(table.columns().keySet()));
    }
    // A partition has no columns of its own.
    Predicate<String> isOwn =
        column ->
            router.applies(schema, column)
                && !inherited.contains(column)
                && (parents.isEmpty() || schema.ancestors().isEmpty());
    if (schema.computed().stream().anyMatch(isOwn)) {
      throw new CannotApplyException(
          change,
          "the target has no table "
              + name
              + ", and the sink cannot create the generated columns "
              + schema.computed()
              + ". Create the table as on the source, or leave those columns out with column.exclude.list, and restart the task.");
    }

    List<String> parts = new ArrayList<>();
    for (Column column : schema.columns()) {
      if (isOwn.test(column.name())) {
        parts.add(QualifiedName.quote(column.name()) + " " + ddl.type(change, column));
      }
    }
    if (holdsRows) {
      key(schema, schema.primaryKey())
          .ifPresent(
              key ->
                  parts.add("PRIMARY KEY " + key + (schema.deferrableKey() ? " DEFERRABLE" : "")));
      if (schema.identity() == TableSchema.Identity.KEY
          && !Set.copyOf(schema.identifying()).equals(Set.copyOf(schema.primaryKey()))) {
        key(schema, schema.identifying()).ifPresent(key -> parts.add("UNIQUE " + key));
      }
    }
    if (!catalog.hasSchema(name.schema())) {
      ddl.run(change, "CREATE SCHEMA " + QualifiedName.quote(name.schema()));
    }
    ddl.run(
        change,
        "CREATE TABLE "
            + name.sql()
            + " ("
            + String.join(", ", parts)
            + ")"
            + (parents.isEmpty()
                ? ""
                : parents.stream()
                    .map(QualifiedName::sql)
                    .collect(joining(", ", " INHERITS (", ")"))));
  }

  private Optional<String> key(TableSchema schema, List<Integer> columns) {
    List<String> names =
        columns.stream().map(column -> schema.columns().get(column).name()).toList();
    return names.isEmpty() || !names.stream().allMatch(name -> router.applies(schema, name))
        ? Optional.empty()
        : Optional.of(names.stream().map(QualifiedName::quote).collect(joining(", ", "(", ")")));
  }
}
