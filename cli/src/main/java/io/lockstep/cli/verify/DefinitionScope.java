package io.lockstep.cli.verify;

import static java.util.Objects.requireNonNullElse;
import static java.util.stream.Collectors.toSet;

import io.lockstep.cli.deploy.ReplicatedTables;
import io.lockstep.postgres.catalog.PublishableTable;
import io.lockstep.postgres.definition.DefinitionReader;
import io.lockstep.postgres.definition.Definitions;
import io.lockstep.postgres.definition.ObjectKind;
import io.lockstep.postgres.definition.Plan;
import io.lockstep.postgres.definition.Planner;
import io.lockstep.postgres.definition.SchemaObject;
import io.lockstep.postgres.jdbc.Sql;
import io.lockstep.protocol.QualifiedName;
import io.lockstep.sink.config.TableRouter;
import java.sql.Connection;
import java.sql.SQLException;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.function.Predicate;
import java.util.stream.Stream;

/**
 * Narrows two databases' definitions to those that a stream should leave equal, so that the SQL
 * which mends the target neither loses data nor stops the sink.
 */
final class DefinitionScope {
  private static final String OWN_SCHEMA = "schema lockstep";

  private final ReplicatedTables replicated;
  private final List<String> notes = new ArrayList<>();
  private Definitions source;
  private Definitions target;

  private DefinitionScope(ReplicatedTables replicated, Definitions source, Definitions target) {
    this.replicated = replicated;
    this.source = source;
    this.target = target;
  }

  /**
   * Compares the definitions of the replicated tables whose roots {@code wanted} takes; or of the
   * whole database, if that is every table.
   */
  static DefinitionReport compare(
      Connection source,
      Connection target,
      ReplicatedTables replicated,
      Predicate<QualifiedName> wanted)
      throws SQLException {
    TableRouter router = replicated.sinkConfig.router();
    if (!router.schemas().isEmpty() || !router.tables().isEmpty()) {
      return new DefinitionReport(
          new Plan(List.of(), List.of()),
          List.of(
              "Definitions are not compared under schema.map or table.map, since function bodies and views have the source's names."));
    }
    DefinitionScope scope =
        new DefinitionScope(
            replicated, DefinitionReader.read(source), DefinitionReader.read(target));
    scope.leaveOutLockstep();
    scope.leaveOutUnreplicated(source, wanted);
    scope.leaveOutRoles(target);
    scope.keepTargetsOwnData();
    if (scope.source.majorVersion() != scope.target.majorVersion()) {
      scope.notes.add(
          "The servers' major versions differ and print SQL differently, so views, indexes, constraints, defaults and triggers are compared by name only.");
    }
    return new DefinitionReport(Planner.plan(scope.source, scope.target), scope.notes);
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
    Set<String> own = source.withDependents(List.of(OWN_SCHEMA));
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
    leaveOut(List.of(OWN_SCHEMA));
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
    List<String> included = new ArrayList<>();
    List<String> excluded = new ArrayList<>();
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
        excluded.add(withAncestors.get(0).name());
      }
    }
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

  /** Keeps these tables, what is built on them, and what any of that needs. */
  private void keepOnlyWhatUses(List<String> tables) {
    Set<String> kept = source.withDependents(tables);
    kept.addAll(source.names(object -> object.kind() == ObjectKind.ROLE));
    while (kept.addAll(source.withParts(source.withDependencies(kept)))) {
      // A part may need more, such as a trigger its function.
    }
    Set<String> keptOnTarget = target.withParts(kept);
    source = source.without(Set.copyOf(source.names(object -> !kept.contains(object.name()))));
    target =
        target.without(
            Set.copyOf(
                target.names(
                    object ->
                        object.kind() != ObjectKind.ROLE
                            && !keptOnTarget.contains(object.name()))));
  }

  /**
   * Leaves out what names a role that only one side has, the connectors' own privileges, and owners
   * that would lock the sink out of its tables.
   */
  private void leaveOutRoles(Connection connection) throws SQLException {
    List<String> missing =
        source.names(
            object ->
                object.kind() == ObjectKind.ROLE
                    && !target.has(object.name())
                    && !source.dependents(object.name()).isEmpty());
    if (!missing.isEmpty()) {
      notes.add(
          "The target lacks %s, whose objects' owners, privileges and policies are therefore not compared."
              .formatted(String.join(", ", missing)));
    }
    leaveOut(missing);
    String sink = requireNonNullElse(replicated.sinkConfig.user(), "");
    List<String> actsAs =
        Sql.texts(
            connection,
            "SELECT owner.rolname FROM pg_roles owner, pg_roles sink WHERE sink.rolname = ? AND pg_has_role(sink.oid, owner.oid, 'USAGE')",
            sink);
    leaveOut(
        source.names(
            object ->
                object.kind() == ObjectKind.OWNER
                    && !actsAs.isEmpty()
                    && !actsAs.contains(object.get("role"))));
    leaveOut(
        source.names(
            object ->
                object.kind() == ObjectKind.PRIVILEGE
                    && !target.has(object.name())
                    && replicated.sourceRole.equals(object.find("role"))));
    target =
        target.without(
            target.withDependents(
                target.names(
                    object ->
                        !source.has(object.name())
                            && (object.kind() == ObjectKind.ROLE
                                || (object.kind() == ObjectKind.PRIVILEGE
                                    && sink.equals(object.find("role")))))));
  }

  /**
   * Leaves out the tables, columns and sequences that only the target has, with what they use and
   * what uses them.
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
                    && (object.parent() == null || source.has(object.parent()))
                    && object.kind() != ObjectKind.IDENTITY
                    && (object.holdsData() || object.kind() == ObjectKind.COLUMN)
                    && !ofIdentities.contains(object.name()));
    Set<String> kept = target.withDependents(own);
    kept.removeIf(source::has);
    while (kept.addAll(
        target.withParts(
            target.withDependencies(kept).stream().filter(name -> !source.has(name)).toList()))) {
      // A part may need more, such as a trigger its function.
    }
    target = target.without(kept);
    own.forEach(
        name ->
            notes.add("Only the target has " + name + ", which may hold data and is left alone."));
  }
}
