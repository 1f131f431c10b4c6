package io.lockstep.sink.ddl;

import static java.util.stream.Collectors.joining;

import io.lockstep.postgres.definition.DefinitionReader;
import io.lockstep.postgres.definition.Definitions;
import io.lockstep.postgres.definition.ObjectName;
import io.lockstep.postgres.jdbc.Sql;
import io.lockstep.protocol.QualifiedName;
import java.sql.Connection;
import java.sql.SQLException;
import java.util.Collection;
import java.util.HashSet;
import java.util.List;
import java.util.Set;
import java.util.regex.Pattern;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** Reads the target's definitions, as far as one event concerns them. */
final class LiveDefinitions {
  private static final String BY_NAME =
      """
      SELECT found.oid FROM unnest(?::name[], ?::name[]) wanted(schema, name) JOIN pg_namespace n ON nspname = schema, LATERAL (
        SELECT oid FROM pg_class WHERE relname = name AND relnamespace = n.oid
        UNION ALL SELECT oid FROM pg_type WHERE typname = name AND typnamespace = n.oid
        UNION ALL SELECT oid FROM pg_proc WHERE proname = name AND pronamespace = n.oid
        UNION ALL SELECT n.oid WHERE schema = name OFFSET 0) found""";

  /** Every object of the kinds of which a database has few. */
  private static final String RARE =
      Stream.of(
              "pg_extension",
              "pg_collation",
              "pg_operator",
              "pg_cast",
              "pg_default_acl",
              "pg_opclass",
              "pg_opfamily",
              "pg_conversion",
              "pg_am",
              "pg_language",
              "pg_transform",
              "pg_ts_config",
              "pg_ts_dict",
              "pg_ts_parser",
              "pg_ts_template",
              "pg_foreign_data_wrapper",
              "pg_foreign_server")
          .map(catalog -> "SELECT oid FROM " + catalog + " WHERE oid >= 16384")
          .collect(joining(" UNION ALL "));

  private static final Pattern FOUND_BY_NAME =
      Pattern.compile(
          "(schema|table|view|materialized view|foreign table|sequence|type|domain|function|procedure|aggregate) .*",
          Pattern.DOTALL);

  private final Connection connection;

  /** The names of the tables, types and other whole objects to read, or null for all. */
  private final @Nullable Collection<String> names;

  /** What has been found so far, under whatever name it has now. */
  private final Set<Long> oids = new HashSet<>();

  LiveDefinitions(Connection connection, @Nullable Collection<String> names) {
    this.connection = connection;
    this.names = names;
  }

  Definitions read() throws SQLException {
    if (names == null) {
      return DefinitionReader.read(connection).withoutOwn();
    }
    List<QualifiedName> common =
        names.stream()
            .filter(FOUND_BY_NAME.asMatchPredicate())
            .flatMap(name -> ObjectName.in(name).stream())
            .map(ObjectName::unquoted)
            .toList();
    oids.addAll(
        Sql.query(
            connection,
            BY_NAME + (common.size() < names.size() ? " UNION ALL " + RARE : ""),
            row -> row.getLong(1),
            common.stream().map(QualifiedName::schema).toArray(String[]::new),
            common.stream().map(QualifiedName::name).toArray(String[]::new)));
    return DefinitionReader.read(connection, oids);
  }
}
