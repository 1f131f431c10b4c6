package io.lockstep.sink.table;

import static java.util.stream.Collectors.joining;

import io.lockstep.protocol.Column;
import io.lockstep.protocol.Name;
import io.lockstep.protocol.Shape;
import io.lockstep.scheduler.Change;
import io.lockstep.sink.config.Routes;
import java.sql.SQLException;
import java.util.ArrayList;
import java.util.HashSet;
import java.util.List;
import java.util.Optional;
import java.util.Set;
import java.util.function.Predicate;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * Finds the table of the target that takes a source table's rows, and creates it if there is none.
 *
 * <p>A partition goes to its namesake, or else to the nearest ancestor that the target has. Bounds
 * are SQL, which a topic is never trusted with, so a partitioned table is created as a parent with
 * one inheriting table for each partition.
 */
final class Placement {
  private final Catalog catalog;
  private final Registry registry;
  private final Relations relations;
  private final Ddl ddl;
  private final Routes routes;

  Placement(Catalog catalog, Registry registry, Relations relations, Ddl ddl, Routes routes) {
    this.relations = relations;
    this.catalog = catalog;
    this.registry = registry;
    this.ddl = ddl;
    this.routes = routes;
  }

  /** The table's own name on the target, and then its ancestors'. */
  private List<Name> line(Shape shape) {
    return Stream.concat(Stream.of(shape.table()), shape.ancestors().stream())
        .map(routes::target)
        .distinct()
        .toList();
  }

  /** The nearest table of that line that exists. */
  Optional<TargetTable> nearest(Shape shape) throws SQLException {
    return firstOf(line(shape));
  }

  private Optional<TargetTable> firstOf(List<Name> names) throws SQLException {
    for (Name name : names) {
      Optional<TargetTable> table = catalog.table(name);
      if (table.isPresent()) {
        return table;
      }
    }
    return Optional.empty();
  }

  /**
   * The table for the change's rows; or none, if the DDL that would make it is withheld.
   *
   * @param previous the table's shape before, if that is known
   */
  Optional<TargetTable> place(Change change, @Nullable Shape previous) throws SQLException {
    Shape shape = change.table().shape();
    List<Name> line = line(shape);
    Registry.Home home = registry.home(shape.table()).orElse(null);
    TargetTable found = firstOf(line).orElse(null);
    if (found != null && found.kind() != 'r' && !found.isPartitioned()) {
      throw new Refusal(
          change,
          found.name()
              + " on the target is not a table. Drop it, or send the rows elsewhere with table.map, and restart the task.");
    }
    if (found != null && found.name().equals(line.get(0))) {
      followPartitioning(change, found, home, line);
      if (previous != null) {
        followInheritance(change, found.name(), previous);
      }
      return Optional.of(found);
    }
    if (found != null
        && (found.isPartitioned()
            || !found.hasChildren()
            || (home != null && home.target().equals(found.name())))) {
      return Optional.of(found);
    }
    if (home != null
        && home.partition()
        && shape.ancestors().isEmpty()
        && catalog.table(home.target()).isPresent()) {
      throw inseparable(change, home.target(), "has been detached");
    }
    if (home != null && change.kind() != Change.Kind.LOAD) {
      throw new Refusal(
          change,
          "its rows were in "
              + home.target()
              + ", and the target now has no table "
              + line.get(0)
              + ". Restore or rename that table, or mend schema.map and table.map, and restart the task.");
    }
    createLine(change, line, found == null ? null : found.name(), 0);
    return catalog.table(line.get(0));
  }

  /**
   * Creates the tables of a line from under {@code top}, which exists unless it is null, down to an
   * index.
   */
  private void createLine(Change change, List<Name> line, @Nullable Name top, int lowest)
      throws SQLException {
    List<Name> parents =
        top != null ? List.of(top) : tablesOf(change.table().shape().definition().parentOids());
    for (int i = (top == null ? line.size() : line.indexOf(top)) - 1; i >= lowest; i--) {
      create(change, line.get(i), parents, i == 0);
      parents = List.of(line.get(i));
    }
  }

  /** The target's tables for those of the source's that it has. */
  private List<Name> tablesOf(List<Long> oids) throws SQLException {
    List<Name> tables = new ArrayList<>();
    for (long oid : oids) {
      relations.byOid(oid).map(Relations.Relation::current).ifPresent(tables::add);
    }
    return tables;
  }

  /** Whether the change is to a partition whose rows are in an ancestor's table. */
  boolean isLodger(Change change, Name target) {
    return !routes.target(change.table().name()).equals(target);
  }

  /** Says that a partition's rows cannot be told from those of the others in its table. */
  Refusal inseparable(Change change, Name shared, String event) {
    return new Refusal(
        change,
        "this partition "
            + event
            + ", but its rows are in "
            + shared
            + " with those of others. Move them into a table "
            + routes.target(change.table().name())
            + " that is a partition of "
            + shared
            + " or inherits from it, and restart the task.");
  }

  /**
   * Follows an ATTACH or a DETACH of a table that has a namesake on the target, or of one of its
   * ancestors.
   */
  private void followPartitioning(
      Change change, TargetTable table, Registry.@Nullable Home home, List<Name> line)
      throws SQLException {
    boolean partition = !change.table().shape().ancestors().isEmpty();
    boolean wasPartition = home != null && home.partition();
    boolean moved = home != null && !wasPartition;
    TargetTable top = table;
    for (Name parent : table.ancestors()) {
      if ((wasPartition && !partition)
          || (change.kind() == Change.Kind.LOAD
              && !line.contains(parent)
              && relations.isPartitionedOnSource(parent))) {
        ddl.detach(change, top);
        moved = true;
        break;
      }
      top = catalog.table(parent).orElseThrow();
    }
    int place = line.indexOf(top.name());
    if (place < 0 || place + 1 == line.size() || (place > 0 && change.kind() != Change.Kind.LOAD)) {
      return;
    }
    TargetTable parent = firstOf(line.subList(place + 1, line.size())).orElse(null);
    if (parent != null && parent.isPartitioned()) {
      String bound =
          place == 0 && parent.name().equals(line.get(1))
              ? change.table().shape().definition().bound()
              : "";
      throw new Refusal(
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
      createLine(change, line, parent == null ? null : parent.name(), place + 1);
      ddl.alter(change, top.name(), "INHERIT " + line.get(place + 1).sql());
    } else if (parent != null) {
      ddl.alter(change, top.name(), "INHERIT " + parent.name().sql());
    }
  }

  /** Follows INHERIT and NO INHERIT. */
  private void followInheritance(Change change, Name table, Shape previous) throws SQLException {
    List<Long> before = previous.definition().parentOids();
    List<Long> now = change.table().shape().definition().parentOids();
    for (Name parent : tablesOf(before.stream().filter(oid -> !now.contains(oid)).toList())) {
      if (catalog.inherits(table, parent)) {
        ddl.alter(change, table, "NO INHERIT " + parent.sql());
      }
    }
    for (Name parent : tablesOf(now.stream().filter(oid -> !before.contains(oid)).toList())) {
      if (!catalog.inherits(table, parent)) {
        ddl.alter(change, table, "INHERIT " + parent.sql());
      }
    }
  }

  private void create(Change change, Name name, List<Name> parents, boolean holdsRows)
      throws SQLException {
    Shape shape = change.table().shape();
    Set<String> inherited = new HashSet<>();
    for (Name parent : parents) {
      catalog.table(parent).ifPresent(table -> inherited.addAll(table.columns().keySet()));
    }
    // A partition has no columns of its own.
    Predicate<String> isOwn =
        column ->
            routes.applies(shape, column)
                && !inherited.contains(column)
                && (parents.isEmpty() || shape.ancestors().isEmpty());
    if (shape.computed().stream().anyMatch(isOwn)) {
      throw new Refusal(
          change,
          "the target has no table "
              + name
              + ", and the sink cannot create the generated columns "
              + shape.computed()
              + ". Create the table as on the source, or leave those columns out with column.exclude.list, and restart the task.");
    }

    List<String> parts = new ArrayList<>();
    for (Column column : shape.columns()) {
      if (isOwn.test(column.name())) {
        parts.add(Name.quote(column.name()) + " " + ddl.type(change, column));
      }
    }
    if (holdsRows) {
      key(shape, shape.primaryKey())
          .ifPresent(
              key ->
                  parts.add("PRIMARY KEY " + key + (shape.deferrableKey() ? " DEFERRABLE" : "")));
      if (shape.identity() == Shape.Identity.KEY
          && !Set.copyOf(shape.identifying()).equals(Set.copyOf(shape.primaryKey()))) {
        key(shape, shape.identifying()).ifPresent(key -> parts.add("UNIQUE " + key));
      }
    }
    if (!catalog.hasSchema(name.schema())) {
      ddl.run(change, "CREATE SCHEMA " + Name.quote(name.schema()));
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
                : parents.stream().map(Name::sql).collect(joining(", ", " INHERITS (", ")"))));
  }

  private Optional<String> key(Shape shape, List<Integer> columns) {
    List<String> names =
        columns.stream().map(column -> shape.columns().get(column).name()).toList();
    return names.isEmpty() || !names.stream().allMatch(name -> routes.applies(shape, name))
        ? Optional.empty()
        : Optional.of(names.stream().map(Name::quote).collect(joining(", ", "(", ")")));
  }
}
