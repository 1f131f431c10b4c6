package io.lockstep.postgres.catalog;

import io.lockstep.postgres.jdbc.Sql;
import java.sql.Connection;
import java.sql.SQLException;

/**
 * Which tables a publication sends, as SQL. The view {@code pg_publication_tables} is no use here:
 * from PostgreSQL 16 it locks every member, so one long VACUUM FULL would stall the whole stream.
 */
public final class PublicationQuery {
  /** Whether {@code %1$s} was created as a partition. ATTACH rewrites every column's row. */
  public static final String BORN =
      """
      EXISTS (SELECT FROM pg_attribute made JOIN pg_attribute a USING (attrelid)
        WHERE attrelid = %1$s.oid AND made.attnum = -1 AND a.attinhcount > 0 AND a.xmin = made.xmin AND a.cmin = made.cmin)
      AND %1$s.relfilenode IN (0, %1$s.oid)""";

  private static final String FROM =
      """
      FROM pg_publication p CROSS JOIN pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace
      LEFT JOIN pg_publication_rel own ON own.prpubid = p.oid AND own.prrelid = c.oid
      CROSS JOIN LATERAL (
        SELECT bool_or(covered) AS covered, coalesce(bool_or(covered) FILTER (WHERE oid <> c.oid), false) AS covered_above,
          bool_or(by_schema IS NOT NULL AND oid = c.oid) AS by_schema,
          c.relispartition AND bool_and(born OR NOT relispartition) AS born,
          p.oid || string_agg(concat(' ', by_name, '/', by_schema, '/', attached), '' ORDER BY oid) AS lineage,
          concat(p.xmin, string_agg(CASE WHEN by_schema IS NOT NULL THEN (SELECT ' ' || d.xmin FROM pg_depend d
            WHERE (classid, objid, refclassid) = ('pg_class'::regclass, line.oid, 'pg_namespace'::regclass)) END, '' ORDER BY oid)) AS version
        FROM (SELECT *, p.puballtables OR by_name IS NOT NULL OR by_schema IS NOT NULL AS covered FROM (
          SELECT x.oid, x.relispartition, x.relispartition AND %s AS born,
            (SELECT r.oid FROM pg_publication_rel r WHERE r.prrelid = x.oid AND r.prpubid = p.oid) AS by_name, %s AS by_schema,
            (SELECT i.xmin FROM pg_inherits i WHERE x.relispartition AND i.inhrelid = x.oid) AS attached
          FROM pg_class x WHERE x.oid = ANY (ARRAY(SELECT relid::oid FROM pg_partition_ancestors(c.oid)) || c.oid) OFFSET 0) each_one) line) line
      WHERE p.pubname = ? AND c.oid >= 16384 AND c.relkind IN ('r', 'p') AND c.relpersistence = 'p' AND line.covered
        AND CASE WHEN p.pubviaroot THEN NOT line.covered_above ELSE c.relkind = 'r' END
      """;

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
