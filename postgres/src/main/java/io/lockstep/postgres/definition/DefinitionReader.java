package io.lockstep.postgres.definition;

import io.lockstep.postgres.jdbc.Sql;
import io.lockstep.postgres.jdbc.SqlFile;
import java.sql.Connection;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * Reads every user object from the catalog. It needs no privileges, but a session with the pinned
 * settings, under which names print with their schemas.
 */
public final class DefinitionReader {
  private static final List<String> QUERIES =
      Stream.of("types", "routines", "tables", "constraints", "settings", "privileges")
          .map(
              file ->
                  "%s\n%s\n%s"
                      .formatted(
                          sql("common"),
                          sql(file),
"""
SELECT kind, name, address, parent, array_remove(coalesce(needs, '{}'), NULL) AS needs,
  ARRAY(SELECT ARRAY[key, value] FROM jsonb_each_text(properties) WHERE value IS NOT NULL) AS properties
FROM object ORDER BY place, name"""))
          .toList();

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
    List<Addressed> objects = new ArrayList<>();
    for (String query : QUERIES) {
      objects.addAll(Sql.query(connection, query, DefinitionReader::object));
    }
    List<Dependency> dependencies =
        Sql.query(
            connection,
            sql("dependencies"),
            row -> new Dependency(row.getString(1), row.getString(2), row.getBoolean(3)));
    return new Definitions(
        Sql.majorVersion(connection),
        new DefinitionReader(objects, dependencies).link(objects, dependencies));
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
    for (Dependency dependency : dependencies) {
      Addressed from = resolve(dependency.from());
      Addressed to = resolve(dependency.to());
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
