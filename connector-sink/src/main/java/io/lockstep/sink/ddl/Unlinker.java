package io.lockstep.sink.ddl;

import static java.util.Objects.requireNonNull;

import io.lockstep.postgres.definition.Definitions;
import io.lockstep.postgres.definition.ObjectKind;
import io.lockstep.postgres.definition.Plan;
import io.lockstep.postgres.definition.SchemaEvent;
import io.lockstep.postgres.definition.SchemaObject;
import io.lockstep.postgres.state.ObjectStore;
import java.sql.SQLException;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.stream.Stream;

/**
 * Takes tables out of their parents and their composite types, where a change to those must not
 * reach them. The plan puts back each link that the source still has.
 *
 * @param byAddress the event's objects by their addresses
 */
record Unlinker(
    DdlSession session,
    SchemaEvent event,
    Map<String, SchemaObject> byAddress,
    Set<String> leftOut) {
  /** Says whether it changed anything. */
  boolean unlink(List<ObjectStore.Entry> ours, Definitions live) throws SQLException {
    Map<String, SchemaObject> now = new HashMap<>();
    Set<String> known = new HashSet<>();
    for (ObjectStore.Entry entry : ours) {
      known.add(entry.object());
      Optional.ofNullable(byAddress.get(entry.address()))
          .ifPresent(object -> now.put(entry.object(), object));
    }
    boolean changesType = changesAttributes(live);
    boolean any = false;
    for (SchemaObject link : live.all()) {
      SchemaObject child = now.get(link.parent());
      if (child == null || leftOut.contains(child.name())) {
        continue;
      }
      if (link.kind().isLinkToParent()
          && known.contains("table " + link.get("parent"))
          && mustLeave(link, child, now, live)) {
        session.run(new Plan.Step(link, link.get("drop")), null);
        any = true;
      } else if (changesType && link.isLinkToType()) {
        // Without CASCADE the server refuses to alter a type that a table is of.
        session.run(new Plan.Step(link, link.get("reset")), null);
        any = true;
      }
    }
    return any;
  }

  private boolean changesAttributes(Definitions live) {
    Definitions described = event.definitions();
    return Stream.concat(live.all().stream(), described.all().stream())
        .filter(object -> object.kind() == ObjectKind.ATTRIBUTE)
        .anyMatch(
            attribute ->
                !live.has(attribute.name())
                    || !described.has(attribute.name())
                    || !requireNonNull(live.find(attribute.name()))
                        .agreesOn(
                            requireNonNull(described.find(attribute.name())), "type", "collation"));
  }

  /**
   * Whether a table has left its parent, which may be gone since, or keeps a column that the parent
   * has replaced.
   */
  private boolean mustLeave(
      SchemaObject link, SchemaObject child, Map<String, SchemaObject> now, Definitions live) {
    SchemaObject parent = now.get("table " + link.get("parent"));
    if (parent == null) {
      return event.kind().isWhole();
    }
    boolean hasLeft =
        event.kind().isWhole()
            && event.definitions().parts(child.name()).stream()
                .noneMatch(
                    part ->
                        part.kind().isLinkToParent()
                            && part.dependencies().contains(parent.name()));
    return hasLeft
        || (link.kind() == ObjectKind.INHERITANCE
            && live.parts(requireNonNull(link.parent())).stream()
                .filter(
                    column -> column.kind() == ObjectKind.COLUMN && now.containsKey(column.name()))
                .flatMap(
                    column ->
                        Stream.ofNullable(
                            live.find(
                                "column " + link.get("parent") + "." + column.get("identifier"))))
                .anyMatch(
                    parents ->
                        !now.containsKey(parents.name())
                            && hasColumn(event.definitions(), parent, parents)));
  }

  /** Whether a table of the event has a column with the name of one of the target's. */
  static boolean hasColumn(Definitions described, SchemaObject table, SchemaObject column) {
    return described.has("column " + table.find("table") + "." + column.get("identifier"));
  }
}
