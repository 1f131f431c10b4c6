package io.lockstep.postgres.definition;

import static java.util.Objects.requireNonNull;
import static java.util.Objects.requireNonNullElse;

import io.lockstep.protocol.ControlMessageCodec;
import io.lockstep.protocol.QualifiedName;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Set;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * One object of a database, or a part of one that DDL changes on its own.
 *
 * @param name what it is and its SQL name, such as {@code index public.orders_day}. It is unique in
 *     its database.
 * @param parent the name of the object that it is a part of, and is dropped with
 * @param dependencies the names of the objects that must exist before it, its parent among them
 * @param properties what its kind's planner reads; the queries beside {@link DefinitionReader}
 *     define them
 */
public record SchemaObject(
    ObjectKind kind,
    String name,
    @Nullable String parent,
    List<String> dependencies,
    Map<String, String> properties) {
  /** Properties that hold SQL as the server prints it, which differs between major versions. */
  private static final List<String> PRINTED =
      List.of("create", "definition", "expression", "signature");

  /**
   * Properties that follow from other objects, belong to one server, or only say how to change this
   * one.
   */
  private static final Set<String> DERIVED =
      Set.of(
          "inherited",
          "local",
          "drop",
          "reset",
          "rename",
          "constraint",
          "refresh",
          "address",
          "uses",
          "ancestors",
          "partition",
          "partitioned",
          "missing",
          "columns",
          "label_oids",
          "version",
          "bounds",
          "key",
          "default",
          "followed",
          "empty");

  public String get(String property) {
    return requireNonNull(properties.get(property), property);
  }

  public @Nullable String find(String property) {
    return properties.get(property);
  }

  public boolean has(String property) {
    return properties.containsKey(property);
  }

  /** Whether the other has the same value, or none either, for each of these properties. */
  public boolean agreesOn(SchemaObject other, String... names) {
    for (String property : names) {
      String mine = find(property);
      String theirs = other.find(property);
      if (!Objects.equals(mine, theirs)
          && !(mine != null
              && theirs != null
              && PRINTED.contains(property)
              && PrintedSql.areAlike(mine, theirs))) {
        return false;
      }
    }
    return true;
  }

  /** An identifier counts only if both have one, which an inherited NOT NULL constraint has not. */
  public boolean hasSameDefinition(SchemaObject other) {
    for (SchemaObject each : List.of(this, other)) {
      for (String property : each.properties.keySet()) {
        if (!DERIVED.contains(property)
            && !agreesOn(other, property)
            && (!property.equals("identifier") || (has(property) && other.has(property)))) {
          return false;
        }
      }
    }
    return kind == other.kind;
  }

  /** Whether it is an index, or a constraint that the server builds one for. */
  public boolean hasIndex() {
    return kind == ObjectKind.INDEX
        || (kind == ObjectKind.CONSTRAINT && !get("definition").startsWith("CHECK"));
  }

  /** Whether dropping it would lose values that cannot be computed again. */
  public boolean holdsData() {
    return switch (kind) {
      case EXTENSION, TABLE, SEQUENCE, IDENTITY, ATTRIBUTE, OTHER -> true;
      case COLUMN -> !has("generated");
      default -> false;
    };
  }

  /**
   * A copy with the other's printed SQL, so that text from two major versions is never compared.
   */
  public SchemaObject withPrintedSqlOf(SchemaObject other) {
    Map<String, String> merged = new HashMap<>(properties);
    merged.replaceAll(
        (property, value) ->
            PRINTED.contains(property) && other.has(property) ? other.get(property) : value);
    return new SchemaObject(kind, name, parent, dependencies, merged);
  }

  public SchemaObject with(String property, String value) {
    Map<String, String> more = new HashMap<>(properties);
    more.put(property, value);
    return new SchemaObject(kind, name, parent, dependencies, more);
  }

  /** How its server's pg_depend refers to it, or null if it has no row of its own. */
  public @Nullable String address() {
    return find("address");
  }

  /** The addresses of what it depends on, whether or not those were read with it. */
  public List<String> uses() {
    return has("uses") ? List.of(get("uses").split(" ", -1)) : List.of();
  }

  /** A hash of its printed SQL, and of which objects that SQL names. */
  public long printedDigest() {
    return ControlMessageCodec.digest(
        PRINTED.stream().map(this::find).toList() + " " + address() + uses());
  }

  /** Whether it is a part of ALTER DEFAULT PRIVILEGES, which belongs to no other object. */
  public boolean isDefaultPrivilege() {
    return has("for_role");
  }

  /** A table's name, and then those of the tables that it is a partition of or inherits from. */
  public List<QualifiedName> nameAndAncestors() {
    return Stream.concat(
            Stream.of(new QualifiedName(get("nspname"), get("relname"))),
            ObjectName.listed(requireNonNullElse(find("ancestors"), "")).stream())
        .toList();
  }

  public SchemaObject without(String property) {
    Map<String, String> rest = new HashMap<>(properties);
    rest.remove(property);
    return new SchemaObject(kind, name, parent, dependencies, rest);
  }

  /** Whether it says that a table is of a composite type. */
  public boolean isLinkToType() {
    return kind == ObjectKind.SETTING && name.startsWith("type of ");
  }
}
