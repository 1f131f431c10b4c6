package io.lockstep.postgres.definition;

import static java.util.Objects.requireNonNull;

import java.util.ArrayList;
import java.util.EnumSet;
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
 * depends on it. If any of that holds data, it is left for an operator instead, with all that needs
 * it. No statement has CASCADE.
 */
public final class Planner implements KindPlanner.Context {
  private static final Set<ObjectKind> HAS_EXPRESSIONS =
      EnumSet.of(
          ObjectKind.TABLE,
          ObjectKind.COLUMN,
          ObjectKind.DEFAULT,
          ObjectKind.DOMAIN_CONSTRAINT,
          ObjectKind.INDEX,
          ObjectKind.CONSTRAINT,
          ObjectKind.VIEW,
          ObjectKind.TRIGGER);

  private final Definitions source;
  private final Definitions target;
  private final List<Difference> differences = new ArrayList<>();
  private final List<Plan.Step> steps = new ArrayList<>();
  private final Set<String> dropped = new HashSet<>();
  private final Set<String> droppedLast = new HashSet<>();
  private final Set<String> created = new HashSet<>();
  private final Map<String, List<String>> altered = new HashMap<>();

  /** The source's objects that the target has under another name, by that name. */
  private final Map<String, SchemaObject> renamed = new LinkedHashMap<>();

  /**
   * The objects of the target that must stay, and the objects of the source that wait for an
   * operator.
   */
  private final Set<String> untouched;

  /** The source's objects that this round could not mend. */
  private final Set<String> manual = new HashSet<>();

  private Planner(Definitions source, Definitions target, Set<String> untouched) {
    this.source = source;
    this.target = target;
    this.untouched = untouched;
  }

  /**
   * Whatever only the target has is dropped, unless it is among {@code kept}. Roles are neither
   * created nor dropped.
   *
   * @param kept the target's objects that are never changed, and are no difference if the source
   *     lacks them
   */
  public static Plan plan(Definitions source, Definitions target, Set<String> kept) {
    boolean sameVersion = source.majorVersion() == target.majorVersion();
    Definitions wanted = sameVersion ? source : source.acrossVersions(source);
    Definitions existing = sameVersion ? target : target.acrossVersions(source);
    Set<String> untouched = new HashSet<>(kept);
    while (true) {
      Planner planner = new Planner(wanted, existing, untouched);
      planner.findRenames();
      planner.compareSource();
      if (!untouched.addAll(planner.waitingForManual())) {
        planner.compareTarget(kept);
        planner.findCreates();
        return new Plan(List.copyOf(planner.differences), planner.steps());
      }
    }
  }

  /**
   * What cannot be mended, and what needs that. If a column waits, so do its table's new links to a
   * parent or a child; a new table waits with its columns and links; and a primary key with the one
   * that it replaces.
   */
  private Set<String> waitingForManual() {
    Set<String> waiting = source.withDependents(manual);
    for (String name : target.withDependents(manual)) {
      SchemaObject staying = target.find(name);
      if (staying != null && isPrimaryKey(staying) && !source.has(name)) {
        source.parts(requireNonNull(staying.parent())).stream()
            .filter(Planner::isPrimaryKey)
            .forEach(key -> waiting.add(key.name()));
      }
    }
    for (SchemaObject part : source.all()) {
      if (part.kind() == ObjectKind.COLUMN && manual.contains(part.name())) {
        source.dependents(requireNonNull(part.parent())).stream()
            .filter(link -> link.kind().isLinkToParent() && !target.has(link.name()))
            .forEach(link -> waiting.add(link.name()));
      }
      if ((part.kind() == ObjectKind.COLUMN || part.kind().isLinkToParent())
          && waiting.contains(part.name())
          && !target.has(part.parent())) {
        waiting.add(requireNonNull(part.parent()));
      }
    }
    return source.withDependents(waiting);
  }

  private static boolean isPrimaryKey(SchemaObject object) {
    return object.has("definition") && object.get("definition").startsWith("PRIMARY KEY");
  }

  /**
   * Pairs the indexes and constraints that differ only in name, so that they are not built again.
   */
  private void findRenames() {
    for (SchemaObject wanted : source.all()) {
      if (wanted.has("definition")
          && !target.has(wanted.name())
          && !untouched.contains(wanted.name())) {
        target.parts(requireNonNull(wanted.parent())).stream()
            .filter(
                old ->
                    old.kind() == wanted.kind()
                        && !source.has(old.name())
                        && !untouched.contains(old.name())
                        && !renamed.containsKey(old.name())
                        && old.agreesOn(wanted, "definition", "invalid")
                        && (old.has("rename") || wanted.has("inherited")))
            .findFirst()
            .ifPresent(old -> renamed.put(old.name(), wanted));
      }
    }
  }

  private void compareSource() {
    for (SchemaObject wanted : source.all()) {
      SchemaObject existing = target.find(wanted.name());
      if (wanted.kind() == ObjectKind.ROLE
          || (existing != null && existing.hasSameDefinition(wanted))) {
        continue;
      }
      boolean planned =
          !untouched.contains(wanted.name())
              && (existing == null ? wanted.kind() != ObjectKind.OTHER : change(existing, wanted));
      if (!planned) {
        manual.add(wanted.name());
      }
      if (existing != null || wanted.parent() == null || target.has(wanted.parent())) {
        differences.add(
            new Difference(
                existing == null ? Difference.Kind.MISSING : Difference.Kind.DIFFERENT,
                wanted.name(),
                !planned));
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
   * What the server refuses to keep while a column's type changes. It rebuilds indexes and
   * constraints itself.
   */
  private List<String> blockersOfTypeChange(SchemaObject column) {
    return target.dependents(column.name()).stream()
        .filter(
            dependent ->
                switch (dependent.kind()) {
                  case COLUMN, ROUTINE, TRIGGER, VIEW -> true;
                  default -> false;
                })
        .map(SchemaObject::name)
        .toList();
  }

  private boolean dropUnlessDataIsLost(List<String> names) {
    Set<String> all = target.withDependents(names);
    boolean loses =
        all.stream()
            .anyMatch(
                name ->
                    untouched.contains(name)
                        || (source.has(name) && requireNonNull(target.find(name)).holdsData()));
    if (!loses) {
      dropped.addAll(all);
    }
    return !loses;
  }

  private void compareTarget(Set<String> kept) {
    // What is built on an object that waits for an operator stays, and so does all that either
    // needs.
    Set<String> staying = target.withDependencies(target.withDependents(manual));
    for (SchemaObject extra : target.all()) {
      if (source.has(extra.name())
          || extra.kind() == ObjectKind.ROLE
          || kept.contains(extra.name())) {
        continue;
      }
      boolean planned = !staying.contains(extra.name()) && dropExtra(extra);
      if (extra.parent() == null || source.has(extra.parent())) {
        differences.add(new Difference(Difference.Kind.EXTRA, extra.name(), !planned));
      }
    }
    droppedLast.removeAll(dropped);
    renamed.keySet().removeAll(dropped);
    altered.keySet().removeAll(dropped);
  }

  private boolean dropExtra(SchemaObject extra) {
    if (extra.kind().isDroppedLast()) {
      droppedLast.add(extra.name());
      return true;
    }
    // The parts of an object that is dropped last go with it.
    SchemaObject top = target.top(extra);
    return renamed.containsKey(extra.name())
        || (top.kind().isDroppedLast() && !source.has(top.name()))
        || dropUnlessDataIsLost(List.of(extra.name()));
  }

  private void findCreates() {
    created.addAll(
        source.names(
            object ->
                object.kind() != ObjectKind.ROLE
                    && (!target.has(object.name()) || dropped.contains(object.name()))));
    renamed.values().forEach(object -> created.remove(object.name()));
    created.removeAll(untouched);
  }

  private List<Plan.Step> steps() {
    addDrops(dropped);
    renamed.forEach(
        (name, wanted) ->
            Optional.ofNullable(requireNonNull(target.find(name)).find("rename"))
                .ifPresent(rename -> add(wanted, List.of(rename + wanted.get("identifier")))));
    Set<String> changed = new HashSet<>(created);
    changed.addAll(altered.keySet());
    List<SchemaObject> order = DependencyOrder.forCreating(source, changed);
    // A table fits its composite type only once that has lost its dropped attributes.
    List<SchemaObject> typed =
        order.stream().filter(link -> link.isLinkToType() && creates(link.name())).toList();
    for (SchemaObject object : order) {
      if (created.contains(object.name()) && object.isLinkToType()) {
        continue;
      }
      if (created.contains(object.name())) {
        add(object, KindPlanner.of(object.kind()).create(object, this));
      } else if (!isAlteredWithParent(object)) {
        add(object, requireNonNull(altered.get(object.name())));
      }
    }
    addDrops(droppedLast);
    typed.forEach(link -> add(link, KindPlanner.of(link.kind()).create(link, this)));
    order.stream()
        .filter(view -> view.has("refresh"))
        .forEach(view -> add(view, List.of(view.get("refresh"))));
    // A body may name what is created after it.
    order.stream()
        .filter(object -> object.kind() == ObjectKind.ROUTINE)
        .findFirst()
        .ifPresent(
            routine -> steps.add(0, new Plan.Step(routine, "SET check_function_bodies = off")));
    return steps;
  }

  private void add(SchemaObject object, List<String> statements) {
    boolean printed = HAS_EXPRESSIONS.contains(object.kind());
    statements.forEach(
        statement ->
            steps.add(
                new Plan.Step(object, printed ? PrintedSql.reprintable(statement) : statement)));
  }

  private boolean isAlteredWithParent(SchemaObject object) {
    return object.kind() == ObjectKind.COLUMN && object.has("inherited") && inherits(object);
  }

  /** A part goes with its parent, unless it ties that to another table. */
  private void addDrops(Set<String> names) {
    for (SchemaObject object : DependencyOrder.forDropping(target, names)) {
      if (!names.contains(object.parent())
          || object.kind() == ObjectKind.FOREIGN_KEY
          || object.kind().isLinkToParent()) {
        add(object, KindPlanner.of(object.kind()).drop(object));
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

  /** These objects, each after those of them that it depends on, through any other. */
  public static List<SchemaObject> inDependencyOrder(Definitions definitions, Set<String> names) {
    return DependencyOrder.forCreating(definitions, definitions.withDependencies(names)).stream()
        .filter(object -> names.contains(object.name()))
        .toList();
  }
}
