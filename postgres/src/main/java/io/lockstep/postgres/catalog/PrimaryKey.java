package io.lockstep.postgres.catalog;

import static java.util.stream.Collectors.joining;

import io.lockstep.postgres.jdbc.Sql;
import java.sql.Connection;
import java.sql.SQLException;
import java.util.ArrayList;
import java.util.Collection;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;

/** A table's primary key, with every name as the server quotes it. */
public record PrimaryKey(List<PrimaryKey.Part> parts) {
  /**
   * Selects primary keys, except deferrable ones, which do not identify a row, and generated ones,
   * which are not known before the row is written.
   */
  private static final String KEYS =
      """
      SELECT t, quote_ident(attname), format_type(atttypid, -1), concat(' COLLATE ' || nullif(attcollation, 0)::regcollation), format_type(b.oid, -1), o.sql
      FROM unnest(?::text[]) t JOIN pg_index i ON indrelid = to_regclass(t) AND indisprimary AND indimmediate %s
      JOIN pg_attribute a ON attrelid = indrelid AND attnum = indkey[k], LATERAL %s b
      WHERE NOT EXISTS (SELECT FROM pg_attribute WHERE attrelid = indrelid AND attnum = ANY (indkey) AND attgenerated <> '')
      ORDER BY t, k"""
          .formatted(CatalogSql.INDEX_KEYS, CatalogSql.BASE_TYPE);

  /**
   * One column.
   *
   * @param base the type under any domains
   * @param equality the index's operator, which may be outside the search path
   */
  public record Part(String name, String type, String collation, String base, String equality) {
    private String definition() {
      return name + " " + type + collation;
    }
  }

  /** The primary keys of these tables, by SQL name. Deferrable and generated keys are left out. */
  public static Map<String, PrimaryKey> of(Connection connection, Collection<String> tables)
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
  public String columns(String prefix) {
    return parts.stream().map(part -> prefix + part.name()).collect(joining(", "));
  }

  public String definitions() {
    return parts.stream().map(Part::definition).collect(joining(", "));
  }

  /** A condition that two rows have the same key. */
  public String same(String left, String right) {
    return parts.stream()
        .map(
            part ->
                "%1$s.%3$s::%4$s %5$s %2$s.%3$s::%4$s"
                    .formatted(left, right, part.name(), part.base(), part.equality()))
        .collect(joining(" AND "));
  }
}
