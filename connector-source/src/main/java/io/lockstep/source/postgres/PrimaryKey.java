package io.lockstep.source.postgres;

import static java.util.stream.Collectors.joining;

import java.sql.Connection;
import java.sql.SQLException;
import java.util.ArrayList;
import java.util.Collection;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;

/** A table's primary key, with every name as the server quotes it. */
record PrimaryKey(List<PrimaryKey.Part> parts) {
  /**
   * A deferrable key does not identify a row, and a generated one is not known before it is
   * written.
   */
  private static final String KEYS =
      """
      SELECT t, quote_ident(attname), format_type(atttypid, -1), concat(' COLLATE ' || nullif(attcollation, 0)::regcollation),
        (WITH RECURSIVE chain(oid) AS (SELECT atttypid UNION ALL SELECT typbasetype FROM chain JOIN pg_type USING (oid) WHERE typtype = 'd')
          SELECT format_type(oid, -1) FROM chain JOIN pg_type USING (oid) WHERE typtype <> 'd'),
        format('OPERATOR(%s.%s)', oprnamespace::regnamespace, oprname)
      FROM unnest(?::text[]) t JOIN pg_index ON indrelid = to_regclass(t) AND indisprimary AND indimmediate
      CROSS JOIN generate_series(0, indnkeyatts - 1) k
      JOIN pg_attribute ON attrelid = indrelid AND attnum = indkey[k]
      JOIN pg_opclass c ON c.oid = indclass[k]
      JOIN pg_amop ON amopfamily = opcfamily AND amoplefttype = opcintype AND amoprighttype = opcintype AND amopstrategy = 3
      JOIN pg_operator o ON o.oid = amopopr
      WHERE NOT EXISTS (SELECT FROM pg_attribute WHERE attrelid = indrelid AND attnum = ANY (indkey) AND attgenerated <> '')
      ORDER BY t, k""";

  /**
   * One column.
   *
   * @param base the type under any domains
   * @param equality the index's operator, which may be outside the search path
   */
  record Part(String name, String type, String collation, String base, String equality) {
    String definition() {
      return name + " " + type + collation;
    }
  }

  /** The keys of those of these tables, named as in SQL, that have a plain one. */
  static Map<String, PrimaryKey> of(Connection connection, Collection<String> tables)
      throws SQLException {
    Map<String, PrimaryKey> keys = new LinkedHashMap<>();
    Sql.query(
        connection,
        KEYS,
        row ->
            keys.computeIfAbsent(row.getString(1), table -> new PrimaryKey(new ArrayList<>()))
                .parts()
                .add(
                    new Part(
                        row.getString(2),
                        row.getString(3),
                        row.getString(4),
                        row.getString(5),
                        row.getString(6))),
        (Object) tables.toArray(String[]::new));
    return keys;
  }

  /** The columns, each after a prefix such as {@code OLD.}. */
  String columns(String prefix) {
    return parts.stream().map(part -> prefix + part.name()).collect(joining(", "));
  }

  String definitions() {
    return parts.stream().map(Part::definition).collect(joining(", "));
  }

  /** A condition that two rows have the same key. */
  String same(String left, String right) {
    return parts.stream()
        .map(
            part ->
                "%1$s.%3$s::%4$s %5$s %2$s.%3$s::%4$s"
                    .formatted(left, right, part.name(), part.base(), part.equality()))
        .collect(joining(" AND "));
  }
}
