package io.lockstep.sink.ddl;

import static java.util.Objects.requireNonNull;
import static java.util.stream.Collectors.toCollection;
import static java.util.stream.Collectors.toSet;

import io.lockstep.postgres.catalog.CatalogReader;
import io.lockstep.postgres.definition.Definitions;
import io.lockstep.postgres.definition.ObjectKind;
import io.lockstep.postgres.definition.ObjectName;
import io.lockstep.postgres.definition.SchemaEvent;
import io.lockstep.postgres.definition.SchemaObject;
import io.lockstep.postgres.state.ObjectStore;
import io.lockstep.sink.config.SinkConfig;
import java.sql.Connection;
import java.sql.SQLException;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.function.Predicate;
import java.util.stream.Stream;

/**
 * Applies one schema event. It empties the tables that await a reload, follows renames by address,
 * runs the plan, and stores what the target then has.
 */
final class EventApplier {

  private final SinkConfig config;
  private final DdlSession session;
  private final Connection connection;
  private final ObjectStore store;
  private final SchemaEvent event;
  private final Definitions described;

  /** The event's objects by their addresses. */
  private final Map<String, SchemaObject> byAddress = new HashMap<>();

  /** The addresses of the objects that the event has with all their parts. */
  private final Set<String> tops = new HashSet<>();

  private final Map<String, String> leftOut = new HashMap<>();

  EventApplier(SinkConfig config, DdlSession session, ObjectStore store, SchemaEvent event) {
    this.config = config;
    this.session = session;
    this.connection = session.connection();
    this.store = store;
    this.event = event;
    this.described = event.definitions();
    for (SchemaObject object : described.all()) {
      Optional.ofNullable(object.address()).ifPresent(address -> byAddress.put(address, object));
      tops.add(ObjectStore.Entry.topOf(object, described));
    }
    if (event.dropped().contains(SchemaEvent.DEFAULT_PRIVILEGES)) {
      tops.add(SchemaEvent.DEFAULT_PRIVILEGES);
    }
  }

  void apply() throws SQLException {
    List<ObjectStore.Entry> entries = entries();
    new TableEmptier(config, session, store).empty(event, entries);
    LiveDefinitions reader =
        new LiveDefinitions(connection, event.kind().isWhole() ? null : namesOfTops(entries));
    Definitions live = reader.read();
    leftOut.putAll(
        Omissions.of(
            config,
            session,
            described,
            live,
            lackingRows(entries),
            event.kind().isWhole()
                ? List.of()
                : store.leftOut().stream().filter(entry -> !tops.contains(entry.top())).toList()));
    requireNoForeignRows(entries, live);
    List<ObjectStore.Entry> stored = mayHaveOtherOids() ? store.all() : entries;
    if (entries.isEmpty() && event.kind().isWhole()) {
      // A restart must know the first pieces for its own.
      stored = newEntries();
      store.replace(List.of(), stored);
      session.endPiece();
    }
    Set<String> skipped =
        live.withParts(
            names(
                entries,
                entry -> config.skippedObjects().contains(entry.object()) && isDropped(entry)));
    List<ObjectStore.Entry> ours =
        entries.stream()
            .filter(entry -> entry.leftOut() == null && !skipped.contains(entry.object()))
            .toList();
    Set<String> dropped = names(ours, this::isDropped);
    Set<String> released =
        names(
            ours,
            entry ->
                Optional.ofNullable(byAddress.get(entry.address()))
                    .filter(now -> leftOut.containsKey(now.name()) && now.holdsData())
                    .isPresent());
    Set<String> listed = names(ours, entry -> true);
    listed.removeAll(live.withDependents(released));
    Ownership ownership = new Ownership(live, listed, names(ours, this::isDescribed), dropped);
    Set<String> falling = live.withDependents(dropped);
    if (new Unlinker(session, event, byAddress, leftOut.keySet()).unlink(ours, live)) {
      live = reader.read();
    }
    if (rename(ours, live)) {
      live = reader.read();
    }
    live =
        new PlanRunner(config, session, store, event, leftOut)
            .converge(reader, live, ownership, ours);
    new EventFinisher(session, event, leftOut.keySet()).finish(live, ours);
    List<ObjectStore.Entry> remaining = new ArrayList<>(newEntries());
    entries.stream()
        .filter(
            entry ->
                !isDescribed(entry)
                    && !isDropped(entry)
                    && !falling.contains(entry.object())
                    && !event.dropped().contains(entry.top()))
        .forEach(remaining::add);
    store.replace(stored, remaining);
  }

  /** What is stored of the objects that the event concerns. */
  private List<ObjectStore.Entry> entries() throws SQLException {
    if (mayHaveOtherOids()) {
      // Only names count, but for the OIDs that pg_upgrade keeps.
      return store.all().stream()
          .map(
              entry ->
                  event.kind() != SchemaEvent.Kind.BEFORE_LOAD
                          && String.valueOf(entry.address()).matches("pg_(class|type)/.*")
                      ? entry
                      : entry.at(
                          Optional.ofNullable(described.find(entry.object()))
                              .map(SchemaObject::address)
                              .orElse("unknown")))
          .toList();
    }
    return event.kind().isWhole()
        ? store.all()
        : store.around(
            Stream.of(tops, event.dropped(), event.refreshed()).flatMap(Set::stream).toList());
  }

  /** The tables and columns that were left out, and whose rows this event does not bring. */
  private Set<String> lackingRows(List<ObjectStore.Entry> entries) {
    return entries.stream()
        .filter(
            entry ->
                entry.leftOut() != null
                    && !event.kind().isOfInitialLoad()
                    && !event.refreshed().contains(entry.top()))
        .flatMap(entry -> Stream.ofNullable(byAddress.get(entry.address())))
        .filter(
            object ->
                (object.kind() == ObjectKind.TABLE || object.kind() == ObjectKind.COLUMN)
                    && !described.top(object).has("unlogged"))
        .map(SchemaObject::name)
        .collect(toSet());
  }

  private static Set<String> names(
      List<ObjectStore.Entry> entries, Predicate<ObjectStore.Entry> wanted) {
    return entries.stream()
        .filter(wanted)
        .map(ObjectStore.Entry::object)
        .collect(toCollection(HashSet::new));
  }

  private Set<String> namesOfTops(List<ObjectStore.Entry> entries) {
    Set<String> names =
        names(
            entries,
            entry ->
                entry.top().equals(entry.address())
                    || entry.top().equals(SchemaEvent.DEFAULT_PRIVILEGES));
    names.addAll(described.names(object -> object.parent() == null));
    names.removeIf(name -> name.startsWith("role "));
    return names;
  }

  /** A new load may be from another server. */
  private boolean mayHaveOtherOids() {
    return event.kind() == SchemaEvent.Kind.BEFORE_LOAD
        || event.dropped().contains(SchemaEvent.OLD_ADDRESSES);
  }

  private boolean isDescribed(ObjectStore.Entry entry) {
    return event.kind().isWhole() || tops.contains(entry.top());
  }

  /**
   * An index or a constraint can get another OID without being dropped, so absence only counts for
   * the other kinds.
   */
  private boolean isDropped(ObjectStore.Entry entry) {
    String address = entry.address();
    return address != null
        && !byAddress.containsKey(address)
        && (event.dropped().contains(address)
            || event.dropped().contains(entry.object())
            || (isDescribed(entry)
                && (address.equals(entry.top())
                    || entry.object().matches("(?s)(column|attribute) .*"))))
        && !entry.object().startsWith("role ");
  }

  private List<ObjectStore.Entry> newEntries() {
    return described.all().stream()
        .map(object -> ObjectStore.Entry.of(object, described, leftOut.get(object.name())))
        .toList();
  }

  /**
   * Stops before a new table or column of the source would take over an operator's, with its
   * values.
   */
  private void requireNoForeignRows(List<ObjectStore.Entry> entries, Definitions live)
      throws SQLException {
    Set<String> known = names(entries, entry -> true);
    for (SchemaObject object : described.all()) {
      String name = object.name();
      if ((object.kind() == ObjectKind.TABLE || object.kind() == ObjectKind.COLUMN)
          && !leftOut.containsKey(name)
          && live.has(name)
          && !known.contains(name)
          && (object.kind() == ObjectKind.TABLE
              ? store.around(List.of(name)).isEmpty()
              : entries.stream()
                  .anyMatch(
                      entry ->
                          entry.object().equals(object.parent())
                              && entry.top().equals(described.top(object).address())))
          && new CatalogReader(connection).hasRows(object.get("table"))) {
        throw session.stop(
            "the source now has %s, and the target has one of its own by that name, with rows. Rename or drop that"
                .formatted(name),
            name);
      }
    }
  }

  private boolean rename(List<ObjectStore.Entry> ours, Definitions live) throws SQLException {
    ObjectRenamer renamer = new ObjectRenamer(session);
    Set<String> taken =
        described.all().stream()
            .filter(ObjectRenamer::renames)
            .flatMap(object -> ObjectName.in(object.name()).stream())
            .map(ObjectName::last)
            .collect(toSet());
    for (ObjectStore.Entry entry : ours) {
      SchemaObject existing = live.find(entry.object());
      SchemaObject wanted = byAddress.get(entry.address());
      if (existing != null && wanted != null) {
        renamer.follow(existing, wanted, entry.detail());
      } else if (existing != null
          && isDropped(entry)
          && ObjectRenamer.renames(existing)
          && (existing.parent() == null || byAddress.containsKey(entry.top()))
          && (existing.kind() == ObjectKind.COLUMN
              ? Unlinker.hasColumn(described, requireNonNull(byAddress.get(entry.top())), existing)
              : taken.contains(ObjectName.in(existing.name()).orElseThrow().last()))) {
        renamer.setAside(existing);
      }
    }
    return renamer.run();
  }
}
