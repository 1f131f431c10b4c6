package io.lockstep.postgres.definition;

import static java.util.stream.Collectors.joining;

import io.lockstep.postgres.jdbc.Sql;
import io.lockstep.postgres.jdbc.SqlFile;
import io.lockstep.protocol.JsonValue;
import java.sql.Connection;
import java.sql.PreparedStatement;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.util.ArrayList;
import java.util.Collection;
import java.util.HashMap;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.TreeSet;
import java.util.function.UnaryOperator;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;
import org.postgresql.PGStatement;

/**
 * Reads every user object from the catalog. It needs no privileges, but a session with the pinned
 * settings, under which names print with their schemas.
 */
public final class DefinitionReader {
  private static final String SELECT =
      """
      SELECT kind, name, address, parent, array_remove(coalesce(needs, '{}'), NULL) AS needs,
        ARRAY(SELECT ARRAY[key, value] FROM jsonb_each_text(properties) WHERE value IS NOT NULL) AS properties
      FROM object ORDER BY place, name""";

  private static final List<String> OBJECTS =
      Stream.of("types", "routines", "tables", "constraints", "settings", "privileges")
          .map(file -> String.join("\n", sql("common"), sql(file), SELECT))
          .toList();

  private static final String DEPENDENCIES = sql("dependencies");
  private static final String SCOPE = sql("scope");

  /** An object whose references are still addresses, as {@code common.sql} describes them. */
  private record Addressed(
      ObjectKind kind,
      String name,
      @Nullable String address,
      @Nullable String parent,
      List<String> needs,
      Map<String, String> properties) {}

  /**
   * A row of pg_depend. With {@code piece}, {@code from} only implements {@code to}, as an array
   * type does its element's.
   */
  private record Dependency(String from, String to, boolean piece) {}

  private final Map<String, Addressed> byAddress = new HashMap<>();
  private final Map<String, String> pieceOf = new HashMap<>();

  private DefinitionReader(List<Addressed> objects, List<Dependency> dependencies) {
    objects.stream()
        .filter(object -> object.address() != null)
        .forEach(object -> byAddress.put(object.address(), object));
    dependencies.stream()
        .filter(Dependency::piece)
        .forEach(each -> pieceOf.put(each.from(), each.to()));
  }

  private static String sql(String file) {
    return SqlFile.read(DefinitionReader.class, file + ".sql");
  }

  public static Definitions read(Connection connection) throws SQLException {
    return read(connection, "IS NOT NULL");
  }

  /**
   * Reads the objects that have these OIDs, in any catalog, with their parts. Roles are read too.
   */
  public static Definitions read(Connection connection, Collection<Long> oids) throws SQLException {
    long[] scope =
        Sql.query(
                connection,
                "SELECT unnest(" + scopeSql("?::oid[]") + ")",
                row -> row.getLong(1),
                (Object) oids.stream().mapToLong(oid -> oid).toArray())
            .stream()
            .mapToLong(oid -> oid)
            .toArray();
    // A setting in place of a parameter at each use lets the server keep the plans.
    Sql.run(
        connection, "SELECT set_config('lockstep.scope', ?::oid[]::text, false)", (Object) scope);
    return read(connection, "= ANY ((SELECT current_setting('lockstep.scope')::oid[])::oid[])");
  }

  private static Definitions read(Connection connection, String chosen) throws SQLException {
    List<Addressed> objects = new ArrayList<>();
    for (String query : OBJECTS) {
      objects.addAll(objects(connection, limited(query, chosen)));
    }
    List<Dependency> dependencies =
        Sql.query(
            connection,
            limited(DEPENDENCIES, chosen),
            row -> new Dependency(row.getString(1), row.getString(2), row.getBoolean(3)));
    return linked(Sql.majorVersion(connection), objects, dependencies);
  }

  /**
   * Prepares the query on the server at its first use, since planning it costs more than running
   * it.
   */
  private static List<Addressed> objects(Connection connection, String sql) throws SQLException {
    try (PreparedStatement statement = connection.prepareStatement(sql)) {
      statement.unwrap(PGStatement.class).setPrepareThreshold(1);
      List<Addressed> objects = new ArrayList<>();
      for (ResultSet row = statement.executeQuery(); row.next(); ) {
        objects.add(object(row));
      }
      return objects;
    }
  }

  private static String limited(String query, String chosen) {
    return SqlFile.fill(query, Map.of("chosen", chosen));
  }

  private static Definitions linked(
      int majorVersion, List<Addressed> objects, List<Dependency> dependencies) {
    return new Definitions(
        majorVersion, new DefinitionReader(objects, dependencies).link(objects, dependencies));
  }

  /** An SQL expression that adds their parts to an array of objects' OIDs. */
  public static String scopeSql(String oids) {
    return "ARRAY(\n" + SqlFile.fill(SCOPE, Map.of("oids", oids)) + ")";
  }

  /** An SQL expression that gives the objects of a scope as JSON, for {@link #parse}. */
  public static String jsonSql(String scope) {
    UnaryOperator<String> rows =
        query ->
            "(SELECT coalesce(jsonb_agg(each), '[]') FROM (\n%s) each)"
                .formatted(limited(query, "= ANY (" + scope + ")"));
    return "jsonb_build_object('version', current_setting('server_version_num')::int / 10000, 'objects', %s, 'dependencies', %s)"
        .formatted(OBJECTS.stream().map(rows).collect(joining(" || ")), rows.apply(DEPENDENCIES));
  }

  /** Reads the value of {@link #jsonSql}. */
  public static Definitions parse(JsonValue json) {
    return linked(
        (int) json.get("version").number(),
        json.get("objects")
            .each(
                each -> {
                  Map<String, String> properties = new HashMap<>();
                  each.get("properties")
                      .each(pair -> pair)
                      .forEach(pair -> properties.put(pair.at(0).text(), pair.at(1).text()));
                  return new Addressed(
                      ObjectKind.valueOf(each.get("kind").text()),
                      each.get("name").text(),
                      each.get("address").textOrNull(),
                      each.get("parent").textOrNull(),
                      each.get("needs").each(JsonValue::text),
                      properties);
                }),
        json.get("dependencies")
            .each(
                each ->
                    new Dependency(
                        each.get("dependent").text(),
                        each.get("referenced").text(),
                        each.get("piece").as(Boolean.class))));
  }

  private static Addressed object(ResultSet row) throws SQLException {
    Map<String, String> properties = new HashMap<>();
    for (Object pair : (Object[]) row.getArray("properties").getArray()) {
      properties.put(((String[]) pair)[0], ((String[]) pair)[1]);
    }
    return new Addressed(
        ObjectKind.valueOf(row.getString("kind")),
        row.getString("name"),
        row.getString("address"),
        row.getString("parent"),
        Sql.list(row, "needs"),
        properties);
  }

  /**
   * Replaces addresses with names. It leaves out the parts of what was not read, such as the
   * comments on an extension's table.
   */
  private List<SchemaObject> link(List<Addressed> objects, List<Dependency> dependencies) {
    Map<String, Set<String>> needs = new HashMap<>();
    Map<String, Set<String>> uses = new HashMap<>();
    for (Dependency dependency : dependencies) {
      Addressed from = resolve(dependency.from());
      Addressed to = resolve(dependency.to());
      boolean ofPart =
          from != null
              && (from.kind() == ObjectKind.TABLE || from.kind() == ObjectKind.SEQUENCE)
              && dependency.to().startsWith("pg_class/");
      if (from != null && !dependency.piece() && !ofPart) {
        uses.computeIfAbsent(from.name(), unused -> new TreeSet<>()).add(dependency.to());
      }
      if (from != null
          && to != null
          && !from.name().equals(to.name())
          && !belongsToAPart(from.kind(), to.kind())) {
        needs.computeIfAbsent(from.name(), unused -> new LinkedHashSet<>()).add(to.name());
      }
    }
    List<SchemaObject> linked = new ArrayList<>();
    for (Addressed object : objects) {
      Addressed parent = resolve(object.parent());
      if (object.parent() == null || (parent != null && parent.kind() != ObjectKind.EXTENSION)) {
        Set<String> names = new LinkedHashSet<>(needs.getOrDefault(object.name(), Set.of()));
        Stream.concat(
                Stream.ofNullable(parent),
                object.needs().stream().flatMap(address -> Stream.ofNullable(resolve(address))))
            .forEach(need -> names.add(need.name()));
        Set<String> used = new TreeSet<>(uses.getOrDefault(object.name(), Set.of()));
        used.addAll(object.needs());
        if (!used.isEmpty()) {
          object.properties().put("uses", String.join(" ", used));
        }
        if (object.address() != null) {
          object.properties().put("address", object.address());
        }
        linked.add(
            new SchemaObject(
                object.kind(),
                object.name(),
                parent == null ? null : parent.name(),
                List.copyOf(names),
                object.properties()));
      }
    }
    return linked;
  }

  /**
   * Whether a part has this dependency instead: a table's link to its parent, or a sequence's to
   * its column. Those can be removed on their own.
   */
  private static boolean belongsToAPart(ObjectKind from, ObjectKind to) {
    return (from == ObjectKind.TABLE && to == ObjectKind.TABLE)
        || (from == ObjectKind.SEQUENCE && to == ObjectKind.COLUMN);
  }

  /**
   * The object that is at an address, or that what is there belongs to. Null for a built-in one.
   */
  private @Nullable Addressed resolve(@Nullable String address) {
    if (address == null || byAddress.containsKey(address)) {
      return byAddress.get(address);
    }
    int last = address.lastIndexOf('/');
    return resolve(last > address.indexOf('/') ? address.substring(0, last) : pieceOf.get(address));
  }
}
