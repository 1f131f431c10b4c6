package io.lockstep.postgres.catalog;

/** Pieces of SQL that several catalog queries share. */
public final class CatalogSql {
  /**
   * A subquery for the type under the domains of the column {@code a}: its row of pg_type, and its
   * {@code modifier}.
   */
  static final String BASE_TYPE =
      """
      (WITH RECURSIVE chain(oid, modifier) AS (SELECT a.atttypid, a.atttypmod
          UNION ALL SELECT typbasetype, typtypmod FROM chain JOIN pg_type USING (oid) WHERE typtype = 'd')
        SELECT * FROM chain JOIN pg_type USING (oid) WHERE typtype <> 'd')""";

  /**
   * Joins the B-tree index {@code i} to its key columns {@code k}, each with its equality operator
   * as {@code o.sql}.
   */
  static final String INDEX_KEYS =
      """
      CROSS JOIN generate_series(0, i.indnkeyatts - 1) k
      JOIN pg_opclass c ON c.oid = i.indclass[k] AND c.opcmethod = (SELECT oid FROM pg_am WHERE amname = 'btree')
      JOIN pg_amop m ON m.amopfamily = c.opcfamily AND m.amoplefttype = c.opcintype AND m.amoprighttype = c.opcintype AND m.amopstrategy = 3
      JOIN (SELECT oid, format('OPERATOR(%s.%s)', oprnamespace::regnamespace, oprname) AS sql FROM pg_operator) o ON o.oid = m.amopopr""";

  /** Whether the index {@code i} is the replica identity of the table {@code c}. */
  public static final String IS_IDENTITY_INDEX =
      "i.indrelid = c.oid AND i.indimmediate AND i.indisvalid AND CASE c.relreplident WHEN 'd' THEN i.indisprimary WHEN 'i' THEN i.indisreplident END";

  /** The ancestors of the partition {@code c}, nearest first, as {@code Sql.names} reads them. */
  public static final String ANCESTORS =
      """
      CASE WHEN c.relispartition THEN (SELECT array_agg(ARRAY[an.nspname::text, ac.relname::text] ORDER BY up.depth)
        FROM pg_partition_ancestors(c.oid) WITH ORDINALITY up(oid, depth)
        JOIN pg_class ac ON ac.oid = up.oid JOIN pg_namespace an ON an.oid = ac.relnamespace WHERE up.oid <> c.oid) END""";

  /** Whether this role can read every row of the table {@code c} in the schema {@code n}. */
  public static final String IS_READABLE =
      "has_schema_privilege(n.oid, 'USAGE') AND has_any_column_privilege(c.oid, 'SELECT') AND NOT row_security_active(c.oid)";

  /** Whether the table {@code c} is the one that the PostGIS extension fills. */
  public static final String IS_POSTGIS =
      "c.relname = 'spatial_ref_sys' AND EXISTS (SELECT FROM pg_depend WHERE (classid, objid, deptype) = ('pg_class'::regclass, c.oid, 'e'))";

  private CatalogSql() {}
}
