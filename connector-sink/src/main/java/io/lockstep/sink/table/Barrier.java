package io.lockstep.sink.table;

import static java.util.stream.Collectors.toSet;

import io.lockstep.protocol.Name;
import io.lockstep.protocol.Shape;
import io.lockstep.protocol.Unit;
import io.lockstep.scheduler.Change;
import io.lockstep.scheduler.Table;
import io.lockstep.sink.config.Routes;
import io.lockstep.sink.config.SinkConfig;
import io.lockstep.sink.database.Sessions;
import io.lockstep.sink.database.SqlErrors;
import java.sql.Connection;
import java.sql.SQLException;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.HashSet;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import org.jspecify.annotations.Nullable;

/** Carries out one group of barriers, inside the transaction that has them. */
final class Barrier {
  /** Work on one table that the target may turn down. */
  interface Attempt {
    void run() throws SQLException;
  }

  private final Connection connection;
  private final Routes routes;
  private final Catalog catalog;
  private final Registry registry;
  private final Relations relations;
  private final boolean merges;
  private final Ddl ddl;
  private final Placement placement;
  private final Clearing clearing;
  private final List<Addition> additions = new ArrayList<>();

  /** The shapes that the tables had before, by OID. */
  private final Map<Long, Shape> previous = new HashMap<>();

  Barrier(Connection connection, SinkConfig config, String stream) {
    this.connection = connection;
    this.routes = config.routes();
    this.catalog = new Catalog(connection);
    this.registry = new Registry(connection, stream);
    this.ddl = new Ddl(connection, catalog, config);
    this.relations = new Relations(connection, stream);
    this.merges = config.existingRows() == SinkConfig.ExistingRows.MERGE;
    this.placement = new Placement(catalog, registry, relations, ddl, routes);
    this.clearing = new Clearing(connection, registry, relations, placement, config);
  }

  void truncate(List<Change> truncates, Bindings bindings) throws SQLException {
    Map<Name, TargetTable> tables = new HashMap<>();
    Map<TargetTable, List<Change>> byTarget = new LinkedHashMap<>();
    for (Change truncate : truncates) {
      TargetTable table = bindings.of(truncate.table()).target();
      byTarget
          .computeIfAbsent(
              tables.computeIfAbsent(table.name(), name -> table), unused -> new ArrayList<>())
          .add(truncate);
    }
    attempt(truncates.get(0), () -> clearing.truncate(byTarget));
  }

  /** Finds or creates the tables, clears those that are loaded, and then fits their columns. */
  Map<Table, Binding> bind(List<Change> barriers) throws SQLException {
    if (barriers.get(0).unit().kind() == Unit.Kind.START) {
      relations.forgetAll();
    } else if (barriers.get(0).unit().kind() == Unit.Kind.RELOAD) {
      new Renames(connection, catalog, registry, relations, ddl, routes).follow(barriers);
    }
    Map<Name, List<Change>> byTarget = new LinkedHashMap<>();
    for (Change change : barriers) {
      attempt(
          change,
          () ->
              place(change)
                  .ifPresent(
                      table ->
                          byTarget
                              .computeIfAbsent(table.name(), unused -> new ArrayList<>())
                              .add(change)));
    }
    Set<Name> all = barriers.stream().map(change -> change.table().name()).collect(toSet());
    Set<Name> merged = new HashSet<>();
    for (Map.Entry<Name, List<Change>> each : byTarget.entrySet()) {
      Change first = each.getValue().get(0);
      attempt(
          first,
          () -> {
            if (first.kind() == Change.Kind.DESCRIBE
                ? hasOtherRows(first, each.getKey())
                : clearing.forLoad(permitted(first, each.getKey()), each.getValue(), all)) {
              merged.add(each.getKey());
            }
          });
    }
    clearing.refuseIfOccupied();
    Map<Table, Binding> bindings = new HashMap<>();
    for (Map.Entry<Name, List<Change>> each : byTarget.entrySet()) {
      for (Change change : each.getValue()) {
        attempt(change, () -> settle(change, each.getKey(), merged.contains(each.getKey())));
      }
    }
    ddl.refuseIfWithheld();
    for (Map.Entry<Name, List<Change>> each : byTarget.entrySet()) {
      TargetTable table = catalog.table(each.getKey()).orElseThrow();
      for (Change change : each.getValue()) {
        if (change.kind() != Change.Kind.DETACH) {
          GeneratedColumns.requireSame(
              connection,
              change,
              table,
              previous.get(change.table().shape().definition().oid()),
              routes);
          bindings.put(change.table(), binding(change, table, merged.contains(each.getKey())));
        }
      }
    }
    return bindings;
  }

  /** Drops a column's NOT NULL if the source evidently has, and says whether it did. */
  boolean allowNull(Change row, TargetTable table, String column) throws SQLException {
    boolean relaxed =
        ddl.isAllowed()
            && !row.unit().isStock()
            && row.table().shape().columns().stream()
                .anyMatch(each -> each.name().equals(column) && each.required());
    if (relaxed) {
      attempt(
          row,
          () ->
              new Evolution(connection, catalog, registry, ddl, routes, row, table)
                  .allowNull(column));
    }
    return relaxed;
  }

  List<Addition> additions() {
    return additions;
  }

  /** A stream that began with no load does not know which partitions have filled a shared table. */
  private boolean hasOtherRows(Change describe, Name target) throws SQLException {
    Optional<Registry.Home> home = registry.home(describe.table().name());
    if (home.isPresent()) {
      return home.get().merged() && home.get().target().equals(target);
    }
    return placement.isLodger(describe, target)
        && registry.residents(target).isEmpty()
        && catalog.hasRows(target.sql());
  }

  private Optional<TargetTable> place(Change change) throws SQLException {
    Name source = change.table().name();
    Registry.Home home = registry.home(source).orElse(null);
    Optional<TargetTable> table =
        change.kind() != Change.Kind.DETACH
            ? placeAndNote(change)
            : home == null ? Optional.empty() : formerTable(change, home);

    if (home != null && table.isPresent() && table.get().ancestors().contains(home.target())) {
      // The operator has moved its rows out of a shared table.
      registry.settle(source, new Registry.Home(table.get().name(), true, false));
    }
    return table;
  }

  /**
   * Where a partition that has left had its rows. Its old ancestors' names may be other tables' by
   * now.
   */
  private Optional<TargetTable> formerTable(Change change, Registry.Home home) throws SQLException {
    Optional<TargetTable> moved =
        placement
            .nearest(change.table().shape())
            .filter(table -> table.ancestors().contains(home.target()));
    return moved.isPresent() ? moved : catalog.table(home.target());
  }

  private Optional<TargetTable> placeAndNote(Change change) throws SQLException {
    Shape shape = change.table().shape();
    long oid = shape.definition().oid();
    Relations.Relation known = oid == 0 ? null : relations.byOid(oid).orElse(null);
    Shape before = known == null ? null : known.shape();
    if (before != null) {
      previous.put(oid, before);
      requireSameKey(change, before);
    }
    Optional<TargetTable> table = placement.place(change, before);
    if (oid != 0) {
      note(oid, shape.table(), shape, known);
    }
    for (int i = 0; i < shape.definition().ancestorOids().size(); i++) {
      long ancestor = shape.definition().ancestorOids().get(i);
      Name name = shape.ancestors().get(i);
      Relations.Relation noted = relations.byOid(ancestor).orElse(null);
      // Only a load changes what a name stands for.
      if (change.kind() == Change.Kind.LOAD
          || (noted == null && relations.bySource(name).isEmpty())) {
        note(ancestor, name, null, noted);
      }
    }
    return table;
  }

  private void note(
      long oid, Name source, @Nullable Shape shape, Relations.@Nullable Relation known)
      throws SQLException {
    Name target = routes.target(source);
    Relations.Relation now =
        new Relations.Relation(
            oid, source, target, catalog.table(target).isPresent() ? target : null, shape);
    if (!now.equals(known)) {
      relations.put(now);
    }
  }

  /** A node's versions go by the primary key, and begin again under another. */
  private void requireSameKey(Change change, Shape before) {
    List<String> key = change.table().shape().keyNames();
    if (ddl.isOperators() && !merges && !before.keyNames().equals(key)) {
      throw new Refusal(
          change,
          "latest-wins cannot make it converge: its primary key has changed from "
              + before.keyNames()
              + " to "
              + key
              + ", and writes under one key cannot be settled against those under the other. Stop the table's writers, give it the same key and rows on every node,"
              + " set load.existing.rows=merge until the sink is past this, and restart the task.");
    }
  }

  private TargetTable permitted(Change change, Name name) throws SQLException {
    TargetTable table = catalog.table(name).orElseThrow();
    if (table.unwantedTriggers()) {
      throw new Refusal(
          change,
          "its foreign keys or triggers would act a second time, because the sink's role may not set session_replication_role. "
              + Sessions.replicaRemedy(connection)
              + ", and restart the task.");
    }
    return table;
  }

  private void settle(Change change, Name target, boolean merged) throws SQLException {
    Shape shape = change.table().shape();
    if (change.kind() == Change.Kind.DETACH) {
      registry.forget(shape.table());
      return;
    }
    for (Name other : registry.residents(target)) {
      if (!other.equals(shape.table())
          && shape.ancestors().isEmpty()
          && routes.target(other).equals(target)) {
        throw new Refusal(
            change,
            "table "
                + other
                + " also goes to "
                + target
                + ". Give each its own table in schema.map or table.map, and restart the task.");
      }
    }
    additions.addAll(
        new Evolution(connection, catalog, registry, ddl, routes, change, permitted(change, target))
            .follow(merged || change.unit().isStock() || !registry.otherStreams(target).isEmpty()));
    Registry.Home home = new Registry.Home(target, !shape.ancestors().isEmpty(), merged);
    if (!registry.home(shape.table()).equals(Optional.of(home))) {
      registry.settle(shape.table(), home);
    }
    if (change.kind() == Change.Kind.LOAD) {
      registry.loaded(shape.table(), change.unit());
    }
  }

  private Binding binding(Change change, TargetTable table, boolean merged) {
    Binding binding = new Binding(change, table, routes, merged);
    if (merged && change.kind() == Change.Kind.LOAD && !binding.canMerge()) {
      throw new Refusal(
          change,
          "the target already has rows in "
              + table.name()
              + ", and no key to merge them by that has all its GENERATED ALWAYS columns. Add a primary key, empty the table"
              + " or set load.existing.rows=replace, and restart the task.");
    }
    return binding;
  }

  static void attempt(Change change, Attempt attempt) throws SQLException {
    try {
      attempt.run();
    } catch (SQLException e) {
      if (SqlErrors.mayPass(e)) {
        throw e;
      }
      throw Refusal.of(change, e);
    }
  }
}
