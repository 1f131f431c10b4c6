package io.lockstep.source.postgres;

import static java.util.Objects.requireNonNull;

import io.lockstep.protocol.Column;
import io.lockstep.protocol.Name;
import io.lockstep.source.config.SourceConfig;
import java.sql.Connection;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.HashMap;
import java.util.HashSet;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import org.jspecify.annotations.Nullable;

/** Reads the captured tables and their types from the source's catalog. */
public final class Catalog {
  // What only later versions of PostgreSQL have is read through to_jsonb. ATTACH rewrites every
  // column's row, so a partition was born as one if the command that made it wrote such a row.
  private static final String TABLES =
      "SELECT "
          + Publication.ANCESTORS
          + """
           AS ancestors, c.oid, n.nspname, c.relname, c.relkind = 'p' AS partitioned, c.relfilenode,
            c.relreplident, CASE WHEN c.relispartition THEN pg_partition_root(c.oid)::oid END AS root,
            (SELECT r.oid FROM pg_publication_rel r WHERE r.prrelid = c.oid AND r.prpubid = p.oid) AS membership,
            c.relispartition AND c.relfilenode = c.oid AND EXISTS (
              SELECT FROM pg_attribute made JOIN pg_attribute a USING (attrelid)
              WHERE attrelid = c.oid AND made.attnum = -1 AND a.attinhcount > 0 AND a.xmin = made.xmin AND a.cmin = made.cmin) AS born,
            EXISTS (SELECT FROM pg_index i
              WHERE i.indrelid = c.oid AND i.indisprimary AND NOT i.indimmediate) AS deferrable_key,
            to_jsonb(m) ->> 'rowfilter' AS row_filter,
            CASE WHEN jsonb_typeof(to_jsonb(m) -> 'attnames') = 'array'
              THEN ARRAY(SELECT jsonb_array_elements_text(to_jsonb(m) -> 'attnames')) END AS published
          FROM pg_publication p JOIN pg_publication_tables m ON m.pubname = p.pubname
          JOIN pg_namespace n ON n.nspname = m.schemaname
          JOIN pg_class c ON c.relnamespace = n.oid AND c.relname = m.tablename
          WHERE p.pubname = ? AND ?::oid IN (0, c.oid) ORDER BY c.oid""";

  private static final String ATTRIBUTES =
      """
      SELECT a.attrelid, a.attname, a.attisdropped, a.atttypid, a.atttypmod, a.attgenerated <> '' AS generated,
        c.relreplident = 'f' OR EXISTS (
          SELECT FROM pg_index i WHERE i.indrelid = c.oid AND i.indimmediate AND i.indisvalid
            AND a.attnum = ANY ((i.indkey::int2[])[0 : i.indnkeyatts - 1])
            AND CASE c.relreplident WHEN 'd' THEN i.indisprimary WHEN 'i' THEN i.indisreplident END
        ) AS identifying,
        (SELECT array_position(k.conkey, a.attnum) FROM pg_constraint k
          WHERE k.conrelid = c.oid AND k.contype = 'p') AS key_rank,
        a.xmin::text::bigint AS version, a.attnotnull,
        CASE WHEN a.atttypid < 16384 THEN '{}' ELSE ARRAY(
          WITH RECURSIVE inside(type) AS (
            SELECT a.atttypid
            UNION SELECT part FROM inside JOIN pg_type t ON t.oid = type,
              unnest(ARRAY[t.typbasetype, t.typelem] || ARRAY(SELECT atttypid FROM pg_attribute WHERE attrelid = t.typrelid)) part
            WHERE part >= 16384)
          SELECT part FROM (
            SELECT 0::oid AS age, concat(type, array_agg(f.attnum ORDER BY f.attnum)) AS part FROM inside JOIN pg_type t ON t.oid = type
              JOIN pg_attribute f ON f.attrelid = t.typrelid AND f.attnum > 0 AND NOT f.attisdropped GROUP BY type
            UNION ALL SELECT e.oid, e.enumlabel FROM inside JOIN pg_enum e ON e.enumtypid = type) parts
          ORDER BY age, part) END AS type_parts,
        CASE WHEN a.atthasmissing THEN array_to_string(a.attmissingval, '') END AS missing
      FROM pg_class c JOIN pg_attribute a ON a.attrelid = c.oid AND a.attnum > 0
      WHERE c.oid = ANY (?::oid[]) ORDER BY a.attrelid, a.attnum""";

  private static final String TYPE =
      "SELECT n.nspname, t.typname, t.typbasetype, t.typtypmod FROM pg_type t"
          + " JOIN pg_namespace n ON n.oid = t.typnamespace WHERE t.oid = ?::oid";

  private static final long FIRST_USER_OID = 16_384;

  private record TypeRow(Name name, long base, int baseModifier) {}

  /** A table before its columns are read, and the columns that the publication names. */
  private record Head(CatalogTable table, @Nullable Set<String> published) {}

  private final SourceConfig config;
  private final Connection connection;
  private final Map<Long, TypeRow> builtInTypes = new HashMap<>();

  public Catalog(SourceConfig config, Connection connection) {
    this.config = config;
    this.connection = connection;
  }

  /** Every table that is both published and captured, oldest first. */
  public List<CatalogTable> tables() throws SQLException {
    return read(0);
  }

  public Optional<CatalogTable> table(long oid) throws SQLException {
    return read(oid).stream().findFirst();
  }

  private List<CatalogTable> read(long only) throws SQLException {
    Map<Long, Head> heads = new LinkedHashMap<>();
    for (Head head : Sql.query(connection, TABLES, Catalog::head, config.publication(), only)) {
      if (config.captures(head.table().name(), head.table().ancestors())) {
        heads.put(head.table().oid(), head);
      }
    }
    boolean sendsGenerated = connection.getMetaData().getDatabaseMajorVersion() >= 18;
    long[] oids = heads.keySet().stream().mapToLong(oid -> oid).toArray();
    Sql.query(
        connection,
        ATTRIBUTES,
        row -> {
          Head head = requireNonNull(heads.get(row.getLong("attrelid")));
          return head.table().attributes().add(attribute(row, head.published(), sendsGenerated));
        },
        (Object) oids);
    return heads.values().stream().map(Head::table).toList();
  }

  private static Head head(ResultSet row) throws SQLException {
    java.sql.Array published = row.getArray("published");
    return new Head(
        new CatalogTable(
            row.getLong("oid"),
            new Name(row.getString("nspname"), row.getString("relname")),
            row.getBoolean("partitioned"),
            row.getLong("relfilenode"),
            row.getString("relreplident").charAt(0),
            row.getLong("root"),
            Sql.names(row, "ancestors"),
            row.getLong("membership"),
            row.getBoolean("born"),
            row.getBoolean("deferrable_key"),
            row.getString("row_filter"),
            new ArrayList<>()),
        published == null ? null : new HashSet<>(Arrays.asList((String[]) published.getArray())));
  }

  private static CatalogTable.Attribute attribute(
      ResultSet row, @Nullable Set<String> published, boolean sendsGenerated) throws SQLException {
    String name = row.getString("attname");
    boolean dropped = row.getBoolean("attisdropped");
    boolean generated = row.getBoolean("generated");
    boolean sent =
        !dropped
            && (published == null
                ? !generated
                : published.contains(name) && (sendsGenerated || !generated));
    return new CatalogTable.Attribute(
        name,
        dropped,
        row.getLong("atttypid"),
        row.getInt("atttypmod"),
        generated,
        row.getBoolean("attnotnull"),
        sent,
        row.getBoolean("identifying"),
        row.getInt("key_rank"),
        row.getLong("version"),
        List.of((String[]) row.getArray("type_parts").getArray()),
        row.getString("missing"));
  }

  /** A type as declared, and then each type under it if it is a domain. Empty if it is dropped. */
  public List<Column.Type> typeChain(long oid, int modifier) throws SQLException {
    TypeRow type = builtInTypes.get(oid);
    if (type == null) {
      List<TypeRow> found =
          Sql.query(
              connection,
              TYPE,
              row ->
                  new TypeRow(
                      new Name(row.getString(1), row.getString(2)), row.getLong(3), row.getInt(4)),
              oid);
      if (found.isEmpty()) {
        return List.of();
      }
      type = found.get(0);
      if (oid < FIRST_USER_OID) {
        builtInTypes.put(oid, type);
      }
    }
    List<Column.Type> chain = new ArrayList<>(List.of(new Column.Type(type.name(), modifier)));
    if (type.base() != 0) {
      chain.addAll(typeChain(type.base(), type.baseModifier()));
    }
    return chain;
  }

  /** Whether a transaction still runs. Its commit can reach the WAL before others can see it. */
  public boolean isRunning(long xid) throws SQLException {
    return Sql.holds(
        connection,
        "SELECT true FROM pg_locks WHERE locktype = 'transactionid' AND transactionid::text = ? AND mode = 'ExclusiveLock'",
        Long.toString(xid));
  }

  /** Whether a table is no longer a partition of a root that still exists. */
  public boolean hasLeft(long oid, long root) throws SQLException {
    return Sql.holds(
        connection,
        "SELECT NOT EXISTS (SELECT FROM pg_partition_tree(c.oid) t WHERE t.relid = ?::oid) FROM pg_class c WHERE c.oid = ?::oid",
        oid,
        root);
  }

  /** The table that SQL would take this text for, with its partitions; none if there is none. */
  public List<Long> family(String name) throws SQLException {
    try {
      return Sql.query(
          connection,
          "SELECT coalesce(t.relid::oid, c.oid) FROM parse_ident(?) parts, pg_namespace n"
              + " JOIN pg_class c ON n.oid = c.relnamespace LEFT JOIN pg_partition_tree(c.oid) t ON true"
              + " WHERE ARRAY[n.nspname::text, c.relname::text] IN (parts, 'public'::text || parts)",
          row -> row.getLong(1),
          name);
    } catch (SQLException e) {
      if ("22023".equals(e.getSQLState())) {
        return List.of();
      }
      throw e;
    }
  }
}
