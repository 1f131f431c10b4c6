package io.lockstep.rig;

import static java.util.Objects.requireNonNullElse;

import io.lockstep.postgres.jdbc.ConnectionInfo;
import io.lockstep.postgres.jdbc.Sql;
import java.sql.Connection;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.sql.Statement;
import java.util.ArrayList;
import java.util.List;
import java.util.Set;

/**
 * Compares every table of a source with its namesake in a target, as text over the source's
 * columns. Nothing may be writing.
 */
public final class Comparison {
  /** Makes a value print the same on both sides. */
  public static final String PINNED =
      "SET search_path = pg_catalog; SET TimeZone = 'UTC'; SET DateStyle = 'ISO, MDY'; SET IntervalStyle = postgres;"
          + " SET extra_float_digits = 3; SET bytea_output = hex; SET lc_monetary = 'C'; SET statement_timeout = 0";

  /**
   * Partitions are compared through their root, since the target may divide the rows differently.
   */
  private static final String TABLES =
      """
      SELECT ARRAY[c.oid::regclass::text, CASE c.relkind WHEN 'r' THEN 'ONLY ' ELSE '' END,
        (SELECT coalesce(string_agg(format('t.%I', attname), ', ' ORDER BY attnum), '') FROM pg_attribute WHERE attrelid = c.oid AND attnum > 0 AND NOT attisdropped)]
      FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace
      WHERE c.relkind IN ('r', 'p') AND NOT c.relispartition AND c.relpersistence = 'p'
        AND n.nspname NOT IN ('pg_catalog', 'information_schema', 'lockstep')
      ORDER BY 1
      """;

  /** One table's outcome. */
  public record Result(String table, long rows, boolean equal) {}

  private Comparison() {}

  public static List<Result> of(ConnectionInfo source, ConnectionInfo target) throws SQLException {
    try (Connection from = source.connect();
        Connection to = target.connect();
        Statement fromStatement = from.createStatement();
        Statement toStatement = to.createStatement()) {
      fromStatement.execute(PINNED);
      toStatement.execute(PINNED);
      List<Result> results = new ArrayList<>();
      try (ResultSet tables = fromStatement.executeQuery(TABLES)) {
        while (tables.next()) {
          results.add(compare(from, to, (String[]) tables.getArray(1).getArray()));
        }
      }
      return results;
    }
  }

  private static Result compare(Connection from, Connection to, String[] table)
      throws SQLException {
    boolean own =
        !table[1].isEmpty()
            && Sql.texts(
                    to,
                    "SELECT 1 FROM pg_class WHERE oid = to_regclass(?) AND relkind = 'p'",
                    table[0])
                .isEmpty();
    String expected = digest(from, table[1] + table[0], table[2]);
    long rows = Long.parseLong(expected.substring(0, expected.indexOf(' ')));
    try {
      return new Result(
          table[0], rows, expected.equals(digest(to, (own ? "ONLY " : "") + table[0], table[2])));
    } catch (SQLException e) {
      // The sink may be in the middle of DDL, which can deadlock with a reader.
      if (Set.of("42P01", "42703", "40P01").contains(requireNonNullElse(e.getSQLState(), ""))) {
        return new Result(table[0], rows, false);
      }
      throw e;
    }
  }

  /** The count, and the sum of the rows' 64-bit hashes, which no order changes. */
  private static String digest(Connection connection, String rows, String columns)
      throws SQLException {
    return Sql.texts(
            connection,
            "SELECT concat(count(*), ' ', sum(hashtextextended(encode(convert_to(ROW("
                + columns
                + ")::text, 'UTF8'), 'escape'), 0))) FROM "
                + rows
                + " t")
        .get(0);
  }
}
