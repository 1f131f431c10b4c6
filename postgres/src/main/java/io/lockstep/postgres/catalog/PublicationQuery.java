package io.lockstep.postgres.catalog;

import io.lockstep.postgres.jdbc.Sql;
import io.lockstep.postgres.jdbc.SqlFile;
import java.sql.Connection;
import java.sql.SQLException;

/**
 * Which tables a publication sends, as SQL. The view {@code pg_publication_tables} is no use here:
 * from PostgreSQL 16 it locks every member, so one long VACUUM FULL would stall the whole stream.
 */
public final class PublicationQuery {
  /**
   * Whether {@code %1$s} was created as a partition. ATTACH PARTITION would have updated every
   * column's row of pg_attribute.
   */
  public static final String BORN =
      """
      EXISTS (SELECT FROM pg_attribute made JOIN pg_attribute a USING (attrelid)
        WHERE attrelid = %1$s.oid AND made.attnum = -1 AND a.attinhcount > 0 AND a.xmin = made.xmin AND a.cmin = made.cmin)
      AND %1$s.relfilenode IN (0, %1$s.oid)""";

  private static final String FROM =
      SqlFile.read(PublicationQuery.class, "publication-members.sql") + "\n";

  private static final String TERMS =
      """
      CASE WHEN NOT line.by_schema THEN pg_get_expr(own.prqual, c.oid) END AS row_filter,
      own.prattrs IS NOT NULL AS listed,
      CASE WHEN own.prattrs IS NOT NULL OR to_jsonb(p) ->> 'pubgencols' = 's' THEN ARRAY(
        SELECT attname::text FROM pg_attribute
        WHERE attrelid = c.oid AND attgenerated <> 'v' AND coalesce(attnum = ANY (own.prattrs::int2[]), true)) END AS published
      """;

  private PublicationQuery() {}

  /**
   * FROM and WHERE for the members {@code c}, in schemas {@code n}, of the publication that the one
   * parameter names. {@code line.lineage} changes when a table leaves the publication and comes
   * back, and {@code line.version} when it does so by changing its schema, or when the publication
   * is altered.
   */
  public static String from(Connection connection) throws SQLException {
    return " "
        + FROM.formatted(
            BORN.formatted("x"),
            Sql.majorVersion(connection) >= 15
                ? "(SELECT s.oid FROM pg_publication_namespace s WHERE s.pnnspid = x.relnamespace AND s.pnpubid = p.oid)"
                : "NULL::oid");
  }

  /**
   * The columns {@code row_filter}, {@code listed} for a column list, and {@code published}, which
   * is null unless the publication chooses columns.
   */
  public static String terms(Connection connection) throws SQLException {
    return Sql.majorVersion(connection) >= 15
        ? TERMS
        : "NULL AS row_filter, false AS listed, NULL::text[] AS published";
  }
}
