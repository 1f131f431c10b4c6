package io.lockstep.postgres.definition;

import static java.util.Objects.requireNonNull;

import java.util.ArrayList;
import java.util.HashMap;
import java.util.HashSet;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;

/**
 * Plans the DDL that gives a target the definitions of a source. Objects are matched by name.
 *
 * <p>An object that cannot be altered in place is dropped and created again, and so is all that
 * depends on it. If any of that holds data, it is left for an operator instead. No statement has
 * CASCADE.
 */
public final class Planner implements KindPlanner.Context {
  private final Definitions source;
  private final Definitions target;
  private final List<Difference> differences = new ArrayList<>();
  private final Set<String> dropped = new HashSet<>();
  private final Set<String> droppedLast = new HashSet<>();
  private final Set<String> created = new HashSet<>();
  private final Map<String, List<String>> altered = new HashMap<>();

  /** The source's objects that the target has under another name, by that name. */
  private final Map<String, SchemaObject> renamed = new LinkedHashMap<>();

  /**
   * The missing objects whose kind is known by name only, and what else is missing and needs them.
   */
  private final Set<String> uncreatable;

  private Planner(Definitions source, Definitions target) {
    this.source = source;
    this.target = target;
    this.uncreatable =
        source.withDependents(
            source.names(
                object -> object.kind() == ObjectKind.OTHER && !target.has(object.name())));
    uncreatable.removeIf(target::has);
  }

  /**
   * Whatever only the target has is dropped, so leave out what should stay. Roles are neither
   * created nor dropped.
   */
  public static Plan plan(Definitions source, Definitions target) {
    Planner planner =
        source.majorVersion() == target.majorVersion()
            ? new Planner(source, target)
            : new Planner(source.acrossVersions(source), target.acrossVersions(source));
    planner.findRenames();
    planner.compareSource();
    planner.compareTarget();
    planner.findCreates();
    return new Plan(List.copyOf(planner.differences), planner.statements());
  }

  /**
   * Pairs the indexes and constraints that differ only in name, so that they are not built again.
   */
  private void findRenames() {
    for (SchemaObject wanted : source.all()) {
      if (wanted.has("definition") && !target.has(wanted.name())) {
        target.parts(requireNonNull(wanted.parent())).stream()
            .filter(
                old ->
                    old.kind() == wanted.kind()
                        && !source.has(old.name())
                        && !renamed.containsKey(old.name())
                        && old.agreesOn(wanted, "definition", "invalid"))
            .findFirst()
            .ifPresent(old -> renamed.put(old.name(), wanted));
      }
    }
  }

  private void compareSource() {
    for (SchemaObject wanted : source.all()) {
      SchemaObject existing = target.find(wanted.name());
      if (existing == null) {
        if (wanted.kind() != ObjectKind.ROLE
            && (wanted.parent() == null || target.has(wanted.parent()))) {
          differences.add(
              new Difference(
                  Difference.Kind.MISSING, wanted.name(), uncreatable.contains(wanted.name())));
        }
      } else if (!existing.hasSameDefinition(wanted)) {
        differences.add(
            new Difference(Difference.Kind.DIFFERENT, wanted.name(), !change(existing, wanted)));
      }
    }
  }

  /** Plans to alter or replace an object, and says whether that can be done. */
  private boolean change(SchemaObject existing, SchemaObject wanted) {
    KindPlanner planner = KindPlanner.of(wanted.kind());
    List<String> statements =
        existing.kind() == wanted.kind() ? planner.alter(existing, wanted).orElse(null) : null;
    if (statements == null) {
      return dropUnlessDataIsLost(List.of(existing.name()));
    }
    if (planner.displacesDependents(existing, wanted)
        && !dropUnlessDataIsLost(blockersOfTypeChange(existing))) {
      return false;
    }
    altered.put(wanted.name(), statements);
    return true;
  }

  /**
   * What the server refuses to keep while a column's type changes. Indexes and checks go too, since
   * their text may not fit the new type.
   */
  private List<String> blockersOfTypeChange(SchemaObject column) {
    return target.dependents(column.name()).stream()
        .filter(
            dependent ->
                switch (dependent.kind()) {
                  case COLUMN, DEFAULT, FOREIGN_KEY, ROUTINE, TRIGGER, VIEW, INDEX, CONSTRAINT ->
                      true;
                  default -> false;
                })
        .map(SchemaObject::name)
        .toList();
  }

  private boolean dropUnlessDataIsLost(List<String> names) {
    Set<String> all = target.withDependents(names);
    boolean loses =
        all.stream()
            .anyMatch(name -> source.has(name) && requireNonNull(target.find(name)).holdsData());
    if (!loses) {
      dropped.addAll(all);
    }
    return !loses;
  }

  private void compareTarget() {
    for (SchemaObject extra : target.all()) {
      if (source.has(extra.name()) || extra.kind() == ObjectKind.ROLE) {
        continue;
      }
      boolean planned = true;
      if (extra.kind().isDroppedLast()) {
        droppedLast.add(extra.name());
      } else if (!renamed.containsKey(extra.name())
          && !droppedLast.contains(target.top(extra).name())) {
        planned = dropUnlessDataIsLost(List.of(extra.name()));
      }
      if (extra.parent() == null || source.has(extra.parent())) {
        differences.add(new Difference(Difference.Kind.EXTRA, extra.name(), !planned));
      }
    }
    droppedLast.removeAll(dropped);
    renamed.keySet().removeAll(dropped);
    altered.keySet().removeAll(dropped);
  }

  private void findCreates() {
    created.addAll(
        source.names(
            object ->
                object.kind() != ObjectKind.ROLE
                    && (!target.has(object.name()) || dropped.contains(object.name()))));
    renamed.values().forEach(object -> created.remove(object.name()));
    created.removeAll(uncreatable);
  }

  private List<String> statements() {
    List<String> statements = new ArrayList<>();
    addDrops(dropped, statements);
    renamed.forEach(
        (name, wanted) ->
            Optional.ofNullable(requireNonNull(target.find(name)).find("rename"))
                .ifPresent(rename -> statements.add(rename + wanted.get("identifier"))));
    Set<String> changed = new HashSet<>(created);
    changed.addAll(altered.keySet());
    for (SchemaObject object : DependencyOrder.forCreating(source, changed)) {
      statements.addAll(
          created.contains(object.name())
              ? KindPlanner.of(object.kind()).create(object, this)
              : requireNonNull(altered.get(object.name())));
    }
    addDrops(droppedLast, statements);
    if (source.all().stream()
        .anyMatch(
            object -> object.kind() == ObjectKind.ROUTINE && changed.contains(object.name()))) {
      // A body may name what is created after it.
      statements.add(0, "SET check_function_bodies = off");
    }
    return statements;
  }

  /** A part goes with its parent, unless it ties that to another table. */
  private void addDrops(Set<String> names, List<String> statements) {
    for (SchemaObject object : DependencyOrder.forDropping(target, names)) {
      if (!names.contains(object.parent())
          || object.kind() == ObjectKind.FOREIGN_KEY
          || object.kind().isLinkToParent()) {
        statements.addAll(KindPlanner.of(object.kind()).drop(object));
      }
    }
  }

  @Override
  public Definitions source() {
    return source;
  }

  @Override
  public boolean creates(String name) {
    return created.contains(name);
  }

  @Override
  public boolean inherits(SchemaObject object) {
    String table = source.top(object).name();
    return source.parts(table).stream()
        .anyMatch(
            link -> link.kind().isLinkToParent() && (creates(table) || !creates(link.name())));
  }
}
