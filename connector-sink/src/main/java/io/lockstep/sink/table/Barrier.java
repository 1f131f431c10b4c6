package io.lockstep.sink.table;

import static java.util.stream.Collectors.toSet;

import io.lockstep.protocol.Name;
import io.lockstep.protocol.Shape;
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

/** Carries out one group of barriers, inside the transaction that has them. */
final class Barrier {
  /** Work on one table that the target may turn down. */
  private interface Attempt {
    void run() throws SQLException;
  }

  private final Connection connection;
  private final Routes routes;
  private final Catalog catalog;
  private final Registry registry;
  private final Ddl ddl;
  private final Placement placement;
  private final Clearing clearing;
  private final List<Addition> additions = new ArrayList<>();

  Barrier(Connection connection, SinkConfig config, String stream) {
    this.connection = connection;
    this.routes = config.routes();
    this.catalog = new Catalog(connection);
    this.registry = new Registry(connection, stream);
    this.ddl = new Ddl(connection, catalog, config);
    this.placement = new Placement(catalog, registry, ddl, routes);
    this.clearing = new Clearing(connection, registry, placement, config);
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
          bindings.put(change.table(), binding(change, table, merged.contains(each.getKey())));
        }
      }
    }
    return bindings;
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
            ? placement.place(change)
            : home == null ? Optional.empty() : placement.nearest(change.table().shape());
    if (home != null && table.isPresent() && table.get().ancestors().contains(home.target())) {
      // The operator has moved its rows out of a shared table.
      registry.settle(source, new Registry.Home(table.get().name(), true, false));
    }
    return table;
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

  private static void attempt(Change change, Attempt attempt) throws SQLException {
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
