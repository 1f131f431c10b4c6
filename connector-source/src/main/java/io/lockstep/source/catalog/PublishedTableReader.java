package io.lockstep.source.catalog;

import static java.util.Objects.requireNonNull;

import io.lockstep.postgres.catalog.CatalogSql;
import io.lockstep.postgres.catalog.PublicationQuery;
import io.lockstep.postgres.catalog.TableNames;
import io.lockstep.postgres.jdbc.Sql;
import io.lockstep.postgres.jdbc.SqlErrors;
import io.lockstep.postgres.jdbc.SqlFile;
import io.lockstep.protocol.Column;
import io.lockstep.protocol.QualifiedName;
import io.lockstep.source.config.SourceConfig;
import io.lockstep.source.wal.WalMessage;
import java.sql.Connection;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.sql.SQLTransientException;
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
import org.postgresql.core.BaseConnection;
import org.postgresql.core.TransactionState;

/** Reads the captured tables and their types from the source's catalog. */
public final class PublishedTableReader {
  /**
   * Selects the tables' properties. {@code truncated} relies on TRUNCATE giving a table's first
   * index the file number after the table's own. A rewrite never does: its transient table's types
   * take the next numbers.
   */
  private static final String TABLES =
      "SELECT "
          + CatalogSql.ANCESTORS
          + " AS ancestors, "
          + CatalogSql.IS_READABLE
          + " AS readable, "
          + CatalogSql.IS_POSTGIS
          + """
           AS postgis, c.oid, n.nspname, c.relname, c.relkind = 'p' AS partitioned, c.relfilenode, c.reltoastrelid, c.relreplident,
            c.relfilenode <> c.oid AND EXISTS (SELECT FROM pg_index JOIN pg_class i ON i.oid = indexrelid
              WHERE indrelid = c.oid AND i.relfilenode::bigint = c.relfilenode::bigint + 1) AS truncated,
            CASE WHEN c.relispartition THEN ARRAY(SELECT relid::oid FROM pg_partition_ancestors(c.oid) WHERE relid <> c.oid) END AS ancestor_oids,
            ARRAY(SELECT inhparent FROM pg_inherits WHERE inhrelid = c.oid AND NOT c.relispartition ORDER BY inhseqno) AS parent_oids,
            coalesce(pg_get_expr(c.relpartbound, 0), '') AS bound, own.oid AS membership, line.lineage, line.version,
            line.born AND EXISTS (SELECT FROM pg_type t, pg_attribute made
              WHERE t.oid = c.reltype AND (made.attrelid, made.attnum) = (c.oid, -1) AND t.xmin = made.xmin) AS born,
            EXISTS (SELECT FROM pg_index i
              WHERE i.indrelid = c.oid AND i.indisprimary AND NOT i.indimmediate) AS deferrable_key,
          """;

  /** The tables on which pg_get_expr would wait. */
  private static final String LOCKED =
      "SELECT relation FROM pg_locks WHERE mode = 'AccessExclusiveLock' AND locktype = 'relation'"
          + " AND database = (SELECT oid FROM pg_database WHERE datname = current_database())";

  /** A CTE of tables and their descendants. Unlike pg_partition_tree, it takes no locks. */
  private static final String DESCENDANTS =
      """
      WITH RECURSIVE down(top, oid, attached) AS (
        SELECT top, top, '' FROM unnest(?::oid[]) top
        UNION ALL SELECT top, inhrelid, i.xmin::text FROM down JOIN pg_inherits i ON inhparent = down.oid)
      """;

  /**
   * Finds each column's attmissingval in a partition tree, as partitions newer than it have none.
   */
  private static final String FAMILY_MISSING =
      DESCENDANTS
          + "SELECT DISTINCT ON (1, 2) top, attname, array_to_string(attmissingval, '') FROM down"
          + " JOIN pg_attribute ON attrelid = down.oid AND atthasmissing ORDER BY 1, 2, down.oid";

  /** Lists a root's partitions. Those created empty come last, so adding one only appends. */
  private static final String PARTITIONS =
      DESCENDANTS
          + "SELECT concat_ws('.', c.oid, c.relfilenode, attached) FROM down JOIN pg_class c USING (oid) ORDER BY "
          + PublicationQuery.BORN.formatted("c")
          + ", c.oid";

  private static final String ATTRIBUTES =
      SqlFile.read(PublishedTableReader.class, "attributes.sql")
          .formatted(CatalogSql.IS_IDENTITY_INDEX, LOCKED);

  private static final String TYPE =
      "SELECT n.nspname, t.typname, t.typbasetype, t.typtypmod FROM pg_type t"
          + " JOIN pg_namespace n ON n.oid = t.typnamespace WHERE t.oid = ?::oid";

  public static final long FIRST_USER_OID = 16_384;

  private record TypeRow(QualifiedName name, long base, int baseModifier) {}

  /**
   * A table before its columns are read. {@code published} has the columns that the publication
   * sends, or is null for the default; {@code listed} says that it has a column list.
   */
  private record Head(
      PublishedTable table, @Nullable Set<String> published, boolean listed, boolean postgis) {
    long family() {
      return table.partitioned() ? table.oid() : table.root();
    }
  }

  private final SourceConfig config;
  private final Connection connection;
  private final Map<Long, TypeRow> builtInTypes = new HashMap<>();

  public PublishedTableReader(SourceConfig config, Connection connection) {
    this.config = config;
    this.connection = connection;
  }

  /** Every table that is both published and captured, oldest first. */
  public List<PublishedTable> tables() throws SQLException {
    return read(0);
  }

  public Optional<PublishedTable> table(long oid) throws SQLException {
    return read(oid).stream().findFirst();
  }

  /**
   * Reads one table, or all if {@code only} is 0, in one snapshot: a rewrite shows only as a new
   * file node together with changed columns.
   */
  private List<PublishedTable> read(long only) throws SQLException {
    boolean idle =
        connection.unwrap(BaseConnection.class).getTransactionState() == TransactionState.IDLE;
    try {
      if (idle) {
        Sql.execute(connection, "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY");
      }
      List<PublishedTable> tables = readInSnapshot(only);
      if (idle) {
        Sql.execute(connection, "COMMIT");
      }
      return tables;
    } catch (SQLException e) {
      // The server's functions see the latest catalog, and fail like this on what was just dropped.
      throw SqlErrors.state(e).equals("XX000")
          ? new SQLTransientException("The catalog changed while it was read: " + e.getMessage(), e)
          : e;
    }
  }

  /** Whether reading the tables would wait, because one with a row filter is locked. */
  public boolean isRowFilterLocked() throws SQLException {
    return Sql.majorVersion(connection) >= 15
        && Sql.anyTrue(
            connection,
            "SELECT true FROM pg_publication_rel JOIN pg_publication p ON p.oid = prpubid WHERE pubname = ? AND CASE WHEN prqual IS NOT NULL THEN prrelid IN (%s) END"
                .formatted(LOCKED),
            config.publication());
  }

  private List<PublishedTable> readInSnapshot(long only) throws SQLException {
    Map<Long, Head> heads = new LinkedHashMap<>();

    String query =
        TABLES
            + PublicationQuery.terms(connection)
            + PublicationQuery.from(connection)
            + (only == 0 ? "AND c.oid > ?::oid" : "AND c.oid = ?::oid")
            + " ORDER BY c.oid";
    for (Head head : Sql.query(connection, query, this::head, config.publication(), only)) {
      if (config.tables().captures(head.table().name(), head.table().ancestors())
          && !(head.postgis() && config.tables().leavesOutSpatialRefSys())) {
        heads.put(head.table().oid(), head);
      }
    }
    boolean sendsGenerated = Sql.majorVersion(connection) >= 18;
    boolean managed = sendsGenerated && config.managesPublication(connection);
    long[] oids = heads.keySet().stream().mapToLong(oid -> oid).toArray();
    long[] families =
        heads.values().stream()
            .mapToLong(Head::family)
            .filter(family -> family != 0)
            .distinct()
            .toArray();
    Map<List<Object>, String> familyMissing =
        families.length == 0
            ? Map.of()
            : Sql.map(
                connection,
                FAMILY_MISSING,
                row -> List.of(row.getLong(1), row.getString(2)),
                row -> row.getString(3),
                families);
    Sql.query(
        connection,
        ATTRIBUTES,
        row -> {
          Head head = requireNonNull(heads.get(row.getLong("attrelid")));
          String missing = row.getString("missing");
          return head.table()
              .attributes()
              .add(
                  attribute(
                      row,
                      head,
                      sendsGenerated,
                      managed,
                      missing != null
                          ? missing
                          : familyMissing.get(
                              List.<Object>of(head.family(), row.getString("attname")))));
        },
        (Object) oids);
    return heads.values().stream().map(Head::table).toList();
  }

  private Head head(ResultSet row) throws SQLException {
    java.sql.Array published = row.getArray("published");
    long oid = row.getLong("oid");
    boolean partitioned = row.getBoolean("partitioned");
    return new Head(
        new PublishedTable(
            oid,
            new QualifiedName(row.getString("nspname"), row.getString("relname")),
            partitioned,
            new PublishedTable.Storage(
                row.getLong("relfilenode"),
                row.getLong("reltoastrelid"),
                row.getBoolean("truncated")),
            row.getString("relreplident").charAt(0),
            family(row),
            row.getLong("membership"),
            row.getString("lineage"),
            row.getString("version"),
            partitioned ? Sql.texts(connection, PARTITIONS, new long[] {oid}) : List.of(),
            row.getBoolean("born"),
            row.getBoolean("deferrable_key"),
            row.getString("row_filter"),
            row.getBoolean("readable"),
            new ArrayList<>()),
        published == null ? null : new HashSet<>(Arrays.asList((String[]) published.getArray())),
        row.getBoolean("listed"),
        row.getBoolean("postgis"));
  }

  private PublishedTable.Family family(ResultSet row) throws SQLException {
    List<Long> parents = Sql.oids(row, "parent_oids");
    boolean partitioned = row.getBoolean("partitioned");
    return new PublishedTable.Family(
        Sql.names(row, "ancestors"),
        Sql.oids(row, "ancestor_oids"),
        parents,
        (partitioned || !parents.isEmpty()) && !config.columns().isEmpty()
            ? TableNames.relatives(connection, row.getLong("oid"), partitioned)
            : List.of(),
        row.getString("bound"));
  }

  private static PublishedTable.Attribute attribute(
      ResultSet row, Head head, boolean sendsGenerated, boolean managed, @Nullable String missing)
      throws SQLException {
    String name = row.getString("attname");
    boolean dropped = row.getBoolean("attisdropped");
    boolean generated = row.getBoolean("generated");
    boolean identifying = row.getBoolean("identifying");
    int keyRank = row.getInt("key_rank");
    boolean onWire =
        !dropped
            && (head.published() == null
                ? !generated
                : head.published().contains(name) && (sendsGenerated || !generated));
    boolean inKey = keyRank > 0 || (identifying && head.table().identity() != 'f');
    boolean wireOnly = onWire && generated && managed && !head.listed() && !inKey;
    return new PublishedTable.Attribute(
        name,
        dropped,
        row.getLong("atttypid"),
        row.getInt("atttypmod"),
        generated,
        row.getBoolean("attnotnull"),
        onWire && !wireOnly,
        wireOnly,
        identifying,
        keyRank,
        row.getLong("version"),
        List.of((String[]) row.getArray("type_parts").getArray()),
        missing,
        row.getString("expression"));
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
                      new QualifiedName(row.getString(1), row.getString(2)),
                      row.getLong(3),
                      row.getInt(4)),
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

  /** Whether a table is no longer a partition of a root that still exists. */
  public boolean hasLeft(long oid, long root) throws SQLException {
    return Sql.anyTrue(
        connection,
        "SELECT pg_partition_root(?::oid) IS DISTINCT FROM c.oid FROM pg_class c WHERE c.oid = ?::oid",
        oid,
        root);
  }

  public boolean inherits(long oid) throws SQLException {
    return Sql.anyTrue(
        connection, "SELECT true FROM pg_inherits WHERE inhrelid = ?::oid LIMIT 1", oid);
  }

  /** Whether a relation has a column of a type that has been dropped since. */
  public boolean lacksTypeOf(WalMessage.Relation relation) throws SQLException {
    for (WalMessage.Field field : relation.fields()) {
      if (field.type() >= FIRST_USER_OID && typeChain(field.type(), field.modifier()).isEmpty()) {
        return true;
      }
    }
    return false;
  }

  public boolean exists(long oid) throws SQLException {
    return Sql.anyTrue(connection, "SELECT true FROM pg_class WHERE oid = ?::oid", oid);
  }

  /**
   * The OIDs of the table that these bytes name in the database's encoding, and of its partitions.
   */
  public List<Long> named(byte[] name) throws SQLException {
    return TableNames.withPartitions(connection, name, null).stream()
        .map(TableNames.Table::oid)
        .toList();
  }
}
