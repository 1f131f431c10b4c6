package io.lockstep.postgres.definition;

import java.util.ArrayList;
import java.util.Collections;
import java.util.Comparator;
import java.util.HashSet;
import java.util.List;
import java.util.Optional;
import java.util.Set;
import java.util.function.ToIntFunction;
import java.util.stream.Stream;

/**
 * Sorts objects by kind, and then moves each behind what it depends on. A cycle is cut where it is
 * found.
 */
final class DependencyOrder {
  private final Definitions definitions;
  private final Set<String> wanted;
  private final Set<String> seen = new HashSet<>();
  private final List<SchemaObject> sorted = new ArrayList<>();

  private DependencyOrder(Definitions definitions, Set<String> wanted) {
    this.definitions = definitions;
    this.wanted = wanted;
  }

  /**
   * The order to create objects in. A parent's columns come before its children's, and a
   * partition's indexes before its parent's.
   */
  static List<SchemaObject> forCreating(Definitions definitions, Set<String> names) {
    return new DependencyOrder(definitions, names)
        .sort(
            object ->
                object.kind().adoptsPartitions()
                    ? -definitions.depth(object)
                    : definitions.depth(object));
  }

  /**
   * The order to drop objects in. A parent's parts go before its children's, which cannot be
   * dropped while they are inherited.
   */
  static List<SchemaObject> forDropping(Definitions definitions, Set<String> names) {
    List<SchemaObject> order =
        new DependencyOrder(definitions, names).sort(object -> -definitions.depth(object));
    Collections.reverse(order);
    return order;
  }

  private List<SchemaObject> sort(ToIntFunction<SchemaObject> withinKind) {
    record Ranked(SchemaObject object, int rank) {}
    definitions.all().stream()
        .filter(object -> wanted.contains(object.name()))
        .map(object -> new Ranked(object, withinKind.applyAsInt(object)))
        .sorted(
            Comparator.comparing((Ranked each) -> each.object().kind())
                .thenComparingInt(Ranked::rank))
        .forEach(each -> visit(each.object()));
    return sorted;
  }

  private void visit(SchemaObject object) {
    if (!seen.add(object.name())) {
      return;
    }
    needs(object)
        .flatMap(name -> Stream.ofNullable(definitions.find(name)))
        .filter(
            need ->
                wanted.contains(need.name())
                    && !(object.has("inherited")
                        && need.kind() == object.kind()
                        && need.kind().adoptsPartitions()))
        .forEach(this::visit);
    sorted.add(object);
  }

  /** An object's dependencies, with those of the parts that its own statement includes. */
  private Stream<String> needs(SchemaObject object) {
    boolean addedColumn = object.kind() == ObjectKind.COLUMN && !wanted.contains(object.parent());
    Stream<String> ofParts =
        definitions.parts(object.name()).stream()
            .filter(
                part ->
                    part.kind() == ObjectKind.COLUMN
                        || part.kind() == ObjectKind.INHERITANCE
                        || (addedColumn && part.kind() == ObjectKind.DEFAULT))
            .flatMap(part -> part.dependencies().stream())
            .filter(
                name ->
                    !object
                        .name()
                        .equals(
                            Optional.ofNullable(definitions.find(name))
                                .map(SchemaObject::parent)
                                .orElse(null)));
    return Stream.concat(object.dependencies().stream(), ofParts);
  }
}
