package io.lockstep.cli.verify;

import static java.util.Objects.requireNonNull;
import static java.util.stream.Collectors.joining;
import static java.util.stream.Collectors.toMap;
import static java.util.stream.Collectors.toSet;

import io.lockstep.cli.deploy.ReplicatedTables;
import io.lockstep.postgres.catalog.PublishableTable;
import io.lockstep.postgres.definition.DefinitionReader;
import io.lockstep.postgres.definition.Definitions;
import io.lockstep.postgres.definition.Difference;
import io.lockstep.postgres.definition.ObjectKind;
import io.lockstep.postgres.definition.Plan;
import io.lockstep.postgres.definition.Planner;
import io.lockstep.postgres.definition.SchemaObject;
import io.lockstep.postgres.definition.SinkRole;
import io.lockstep.postgres.jdbc.Sql;
import io.lockstep.postgres.state.ObjectStore;
import io.lockstep.postgres.state.Status;
import io.lockstep.protocol.QualifiedName;
import io.lockstep.sink.config.TableRouter;
import java.sql.Connection;
import java.sql.SQLException;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.function.Predicate;
import java.util.stream.Stream;

/**
 * Narrows two databases' definitions to those that a stream should leave equal, so that the SQL
 * which mends the target neither loses data nor stops the sink.
 */
public final class DefinitionScope {

  private final ReplicatedTables replicated;
  private final List<String> notes = new ArrayList<>();

  /** The roles that the source's objects name and the target lacks, but for the connector's. */
  private final List<String> missingRoles = new ArrayList<>();

  private Definitions source;
  private Definitions target;

  /** What only the target has, and must keep. */
  private final Set<String> kept = new HashSet<>();

  private DefinitionScope(ReplicatedTables replicated, Definitions source, Definitions target) {
    this.replicated = replicated;
    this.source = source;
    this.target = target;
  }

  /**
   * Compares the definitions of the replicated tables whose roots {@code wanted} takes; or of the
   * whole database, if that is every table. Without {@code sinkRuns}, what could harm the sink is
   * compared too.
   */
  public static DefinitionReport compare(
      Connection source,
      Connection target,
      ReplicatedTables replicated,
      Predicate<QualifiedName> wanted,
      boolean sinkRuns)
      throws SQLException {
    TableRouter router = replicated.sinkConfig.router();
    if (!router.schemas().isEmpty() || !router.tables().isEmpty()) {
      return new DefinitionReport(
          new Plan(List.of(), List.of()),
          List.of(
              "Definitions are not compared under schema.map or table.map, since function bodies and views have the source's names."),
          List.of());
    }
    DefinitionScope scope =
        new DefinitionScope(
            replicated, DefinitionReader.read(source), DefinitionReader.read(target));
    scope.leaveOutLockstep();
    scope.leaveOutUnreplicated(source, wanted);
    if (sinkRuns) {
      scope.leaveOutListed(target);
    }
    scope.leaveOutRoles();
    scope.keepTargetsOwnData();
    if (sinkRuns) {
      scope.deferUntilCutover(SinkRole.read(target, replicated.sinkConfig.user()));
    }
    if (scope.source.majorVersion() != scope.target.majorVersion()) {
      scope.notes.add(
          "The servers' major versions differ and print SQL differently, so views, indexes, constraints, triggers, policies, defaults, partition bounds and other expressions are compared by name only.");
    }
    Plan plan = Planner.plan(scope.source, scope.target, scope.kept);
    List<Plan.Step> steps = new ArrayList<>(plan.steps());
    steps.addAll(scope.sequenceValues(source, plan));
    return new DefinitionReport(
        new Plan(plan.differences(), steps), scope.notes, scope.missingRoles);
  }

  /** Leaves out what a sink with schema.evolution=full does. */
  private void leaveOutListed(Connection connection) throws SQLException {
    List<String> names = new ArrayList<>();
    for (Status status : Status.all(connection)) {
      new ObjectStore(connection, status.name())
          .leftOut().stream()
              .map(ObjectStore.Entry::object)
              .filter(source::has)
              .forEach(names::add);
    }
    if (!names.isEmpty()) {
      notes.add("The objects that lockstep status lists as left out are not compared.");
    }
    leaveOut(names);
  }

  /** Leaves objects out on both sides, with all that depends on them. */
  private void leaveOut(List<String> names) {
    Set<String> all = source.withDependents(names);
    target = target.without(all).without(target.withDependents(names));
    source = source.without(all);
  }

  /**
   * Lockstep sets REPLICA IDENTITY FULL on the source, and each writable node has version triggers,
   * and sequences with a range of its own.
   */
  private void leaveOutLockstep() {
    Set<String> own = source.withDependents(List.of(Definitions.OWN_SCHEMA));
    if (source.all().stream()
        .anyMatch(
            object ->
                object.kind() == ObjectKind.TRIGGER
                    && own.contains(object.name())
                    && !own.contains(object.parent()))) {
      Set<String> sequences =
          Set.copyOf(
              source.names(
                  object ->
                      (object.kind() == ObjectKind.SEQUENCE || object.kind() == ObjectKind.IDENTITY)
                          && target.has(object.name())));
      source = source.without(source.withParts(sequences));
      target = target.without(target.withParts(sequences));
    }
    leaveOut(List.of(Definitions.OWN_SCHEMA));
    leaveOut(source.names(object -> object.has("full") || object.has("invalid")));
  }

  private void leaveOutUnreplicated(Connection connection, Predicate<QualifiedName> wanted)
      throws SQLException {
    Map<QualifiedName, SchemaObject> tables = new HashMap<>();
    source.all().stream()
        .filter(object -> object.kind() == ObjectKind.TABLE)
        .forEach(
            table ->
                tables.put(new QualifiedName(table.get("nspname"), table.get("relname")), table));
    Set<String> included = new HashSet<>();
    Set<String> excluded = new HashSet<>();
    List<String> columns = new ArrayList<>();
    for (PublishableTable table : PublishableTable.all(connection)) {
      List<SchemaObject> withAncestors =
          table.nameAndAncestors().stream()
              .flatMap(name -> Stream.ofNullable(tables.get(name)))
              .toList();
      if (!tables.containsKey(table.name())) {
        continue;
      }
      if (wanted.test(table.root()) && replicated.passesFilters(table)) {
        withAncestors.forEach(each -> included.add(each.name()));
        columns.addAll(unreplicatedColumns(connection, table, withAncestors));
      } else {
        withAncestors.forEach(each -> excluded.add(each.name()));
      }
    }
    // A partitioned table stays if any of its partitions does.
    excluded.removeAll(included);
    leaveOut(Stream.concat(excluded.stream(), columns.stream()).toList());
    if (!excluded.isEmpty()) {
      keepOnlyWhatUses(included);
    }
  }

  /**
   * A table's columns that are filtered out, and the constraints and indexes of masked ones, which
   * the masked values could break.
   */
  private List<String> unreplicatedColumns(
      Connection connection, PublishableTable table, List<SchemaObject> withAncestors)
      throws SQLException {
    List<String> names = new ArrayList<>();
    List<QualifiedName> relatives = replicated.namesForColumnRules(connection, table);
    for (SchemaObject each : withAncestors) {
      for (SchemaObject column : source.parts(each.name())) {
        if (column.kind() != ObjectKind.COLUMN) {
          continue;
        }
        if (!replicated.replicates(table, relatives, column.get("attname"))) {
          names.add(column.name());
        } else if (replicated.sourceConfig.columns().hides(relatives, column.get("attname"))) {
          source.dependents(column.name()).stream()
              .filter(dependent -> dependent.has("definition"))
              .forEach(dependent -> names.add(dependent.name()));
        }
      }
    }
    return names;
  }

  /** Narrows both sides to these tables, what is built on them, and what any of that needs. */
  private void keepOnlyWhatUses(Set<String> tables) {
    notes.add(
        "Since some tables are left out, definitions are compared only for the others, for what they use, and for what uses them.");
    Set<String> wanted = source.withDependents(tables);
    wanted.addAll(source.names(object -> object.kind() == ObjectKind.ROLE));
    while (wanted.addAll(source.withParts(source.withDependencies(wanted)))) {
      // A part may need more, such as a trigger its function.
    }
    Set<String> wantedOnTarget = target.withParts(wanted);
    source = source.without(Set.copyOf(source.names(object -> !wanted.contains(object.name()))));
    kept.addAll(target.names(object -> !wantedOnTarget.contains(object.name())));
  }

  /** Leaves out what names a role that only one side has, and the connectors' own privileges. */
  private void leaveOutRoles() {
    List<String> missing =
        source.names(
            object ->
                object.kind() == ObjectKind.ROLE
                    && !target.has(object.name())
                    && !source.dependents(object.name()).isEmpty());
    missing.stream()
        .filter(
            role ->
                !Set.of(
                        "role " + replicated.sourceRole,
                        "role " + QualifiedName.quote(replicated.sourceRole))
                    .contains(role))
        .forEach(missingRoles::add);
    if (!missing.isEmpty()) {
      notes.add(
          "The target lacks %s. Their ownership, privileges, policies and SECURITY DEFINER functions are not compared."
              .formatted(String.join(", ", missing)));
    }
    // Such a function would run as whoever had created it.
    Set<String> unowned = source.withDependents(missing);
    leaveOut(
        source.names(
            object ->
                object.has("definer")
                    && source.parts(object.name()).stream()
                        .anyMatch(
                            part ->
                                part.kind() == ObjectKind.OWNER && unowned.contains(part.name()))));
    leaveOut(missing);
    leaveOut(
        source.names(
            object ->
                object.kind() == ObjectKind.PRIVILEGE
                    && !target.has(object.name())
                    && replicated.sourceRole.equals(object.find("role"))));
    Set<String> ofOwnRoles =
        target.withDependents(
            target.names(object -> object.kind() == ObjectKind.ROLE && !source.has(object.name())));
    kept.addAll(
        target.names(
            object ->
                object.kind() != ObjectKind.OWNER
                    && !source.has(object.name())
                    && (ofOwnRoles.contains(object.name())
                        || (object.kind() == ObjectKind.PRIVILEGE
                            && object.has("role")
                            && object.get("role").equals(replicated.sinkConfig.user())))));
  }

  /** Leaves out the differences whose mending could stop the sink, or make a trigger act twice. */
  private void deferUntilCutover(SinkRole sink) {
    List<String> deferred =
        new ArrayList<>(
            source.names(
                object -> sink.isHarmedByAdding(object, source) && !isAlikeIn(target, object)));
    deferred.addAll(
        target.names(
            object ->
                sink.isHarmedByDropping(object, target)
                    && !isAlikeIn(source, object)
                    && !kept.contains(object.name())));
    if (!deferred.isEmpty()) {
      notes.add(
          "These differ, but mending them could stop the sink or make a trigger act twice, so they are left for lockstep cutover: "
              + deferred.stream().distinct().collect(joining(", "))
              + ".");
    }
    leaveOut(deferred);
  }

  private static boolean isAlikeIn(Definitions other, SchemaObject object) {
    SchemaObject twin = other.find(object.name());
    return twin != null && twin.hasSameDefinition(object);
  }

  /**
   * Keeps the tables, columns, sequences, materialized views and extensions that only the target
   * has, with what they use and what uses them.
   */
  private void keepTargetsOwnData() {
    Set<String> ofIdentities =
        source.all().stream()
            .filter(object -> object.kind() == ObjectKind.IDENTITY)
            .map(identity -> "sequence " + identity.get("sequence"))
            .collect(toSet());
    List<String> own =
        target.names(
            object ->
                !source.has(object.name())
                    && !kept.contains(object.name())
                    && (object.parent() == null || source.has(object.parent()))
                    && object.kind() != ObjectKind.IDENTITY
                    && (object.holdsData()
                        || object.kind() == ObjectKind.COLUMN
                        || object.has("materialized"))
                    && !ofIdentities.contains(object.name()));
    target.withDependents(own).stream().filter(name -> !source.has(name)).forEach(kept::add);
    while (kept.addAll(
        target.withParts(
            target.withDependencies(kept).stream().filter(name -> !source.has(name)).toList()))) {
      // A part may need more, such as a trigger its function.
    }
    own.forEach(
        name ->
            notes.add("Only the target has " + name + ", which may hold data and is left alone."));
  }

  /**
   * Statements that give the sequences which the plan creates the source's values, or they would
   * hand out ids that are in use.
   */
  private List<Plan.Step> sequenceValues(Connection connection, Plan plan) throws SQLException {
    Set<String> manual =
        source.withParts(
            plan.differences().stream()
                .filter(Difference::manual)
                .map(Difference::object)
                .toList());
    Map<String, SchemaObject> sequences =
        source.all().stream()
            .filter(
                object ->
                    object.has("sequence")
                        && !target.has(object.name())
                        && !manual.contains(object.name()))
            .collect(toMap(object -> object.get("sequence"), object -> object));
    return Sql.query(
        connection,
        """
        SELECT name, format('SELECT setval(%L, %s)', name, last_value) FROM pg_sequences, format('%I.%I', schemaname, sequencename) name
        WHERE CASE WHEN name = ANY (?) THEN last_value IS NOT NULL END ORDER BY name""",
        row -> new Plan.Step(requireNonNull(sequences.get(row.getString(1))), row.getString(2)),
        (Object) sequences.keySet().toArray(String[]::new));
  }
}
