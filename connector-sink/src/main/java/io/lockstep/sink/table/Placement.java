package io.lockstep.sink.table;

import static java.util.stream.Collectors.joining;

import io.lockstep.protocol.Column;
import io.lockstep.protocol.Name;
import io.lockstep.protocol.Shape;
import io.lockstep.scheduler.Change;
import io.lockstep.sink.config.Routes;
import java.sql.SQLException;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import java.util.Set;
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
  private final Ddl ddl;
  private final Routes routes;

  Placement(Catalog catalog, Registry registry, Ddl ddl, Routes routes) {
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

  /** The table for the change's rows; or none, if the DDL that would make it is withheld. */
  Optional<TargetTable> place(Change change) throws SQLException {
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
      followFamily(change, found, home, line);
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
    Name parent = found == null ? null : found.name();
    for (int i = (found == null ? line.size() : line.indexOf(found.name())) - 1; i >= 0; i--) {
      create(change, line.get(i), parent, i == 0);
      parent = line.get(i);
    }
    return catalog.table(line.get(0));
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

  /** Follows an ATTACH or a DETACH of a table that has a namesake on the target. */
  private void followFamily(
      Change change, TargetTable table, Registry.@Nullable Home home, List<Name> line)
      throws SQLException {
    boolean partition = !change.table().shape().ancestors().isEmpty();
    if (home != null && home.partition() && !partition && !table.ancestors().isEmpty()) {
      Name parent = table.ancestors().get(0);
      ddl.alter(
          change,
          table.partition() ? parent : table.name(),
          table.partition()
              ? "DETACH PARTITION " + table.name().sql()
              : "NO INHERIT " + parent.sql());
    }
    TargetTable parent =
        partition && table.ancestors().isEmpty()
            ? firstOf(line.subList(1, line.size())).orElse(null)
            : null;
    if (parent != null && parent.isPartitioned()) {
      throw new Refusal(
          change,
          "it is a partition on the source, but not on the target. Run ALTER TABLE "
              + parent.name().sql()
              + " ATTACH PARTITION "
              + table.name().sql()
              + " FOR VALUES ... as on the source, and restart the task.");
    } else if (parent != null) {
      ddl.alter(change, table.name(), "INHERIT " + parent.name().sql());
    }
  }

  private void create(Change change, Name name, @Nullable Name parent, boolean holdsRows)
      throws SQLException {
    Shape shape = change.table().shape();
    if (parent == null
        && shape.computed().stream().anyMatch(column -> routes.applies(shape, column))) {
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
      if (parent == null && routes.applies(shape, column.name())) {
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
            + (parent == null ? "" : " INHERITS (" + parent.sql() + ")"));
  }

  private Optional<String> key(Shape shape, List<Integer> columns) {
    List<String> names =
        columns.stream().map(column -> shape.columns().get(column).name()).toList();
    return names.isEmpty() || !names.stream().allMatch(name -> routes.applies(shape, name))
        ? Optional.empty()
        : Optional.of(names.stream().map(Name::quote).collect(joining(", ", "(", ")")));
  }
}
