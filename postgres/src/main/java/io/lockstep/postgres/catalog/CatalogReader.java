package io.lockstep.postgres.catalog;

import io.lockstep.postgres.jdbc.Sql;
import io.lockstep.postgres.jdbc.SqlFile;
import io.lockstep.protocol.Column;
import io.lockstep.protocol.QualifiedName;
import java.sql.Connection;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.stream.IntStream;

/**
 * Reads tables' definitions, and remembers them until {@link #forget}. Use it inside any
 * transaction that may be changing them.
 */
public final class CatalogReader {
  private static final String TABLE = SqlFile.read(CatalogReader.class, "table.sql");

  private static final String COLUMNS =
      """
      SELECT a.attname, n.nspname, b.typname, b.modifier, format_type(b.oid, -1) AS base_sql,
        format_type(b.oid, b.modifier) AS exact_sql, b.typcategory = 'A' AS is_array, b.oid <> a.atttypid AS is_domain,
        n.nspname = 'pg_catalog' AND b.typarray <> 0 AND b.typdelim = ',' AND b.typcategory <> 'A' AS is_scalar,
        a.attnotnull, a.attgenerated <> '' AS is_generated, a.attidentity = 'a' AS always_identity,
        coalesce((SELECT pg_get_expr(adbin, adrelid, true) FROM pg_attrdef WHERE (adrelid, adnum) = (a.attrelid, a.attnum) AND a.attgenerated <> ''), '') AS expression
      FROM pg_attribute a,
        LATERAL %s b
        JOIN pg_namespace n ON n.oid = b.typnamespace
      WHERE a.attrelid = ?::oid AND a.attnum > 0 AND NOT a.attisdropped ORDER BY a.attnum"""
          .formatted(CatalogSql.BASE_TYPE);

  /**
   * Lists a table's B-tree indexes. A key that a plain comparison cannot use, such as an
   * expression, has an empty name.
   */
  private static final String INDEXES =
      """
      SELECT i.indisunique AND i.indimmediate AS is_unique,
        array_agg(coalesce(a.attname::text, '') ORDER BY k) AS columns,
        array_agg(o.sql ORDER BY k) AS operators
      FROM pg_index i %s
        LEFT JOIN pg_attribute a ON a.attrelid = i.indrelid AND a.attnum = i.indkey[k] AND a.attcollation = i.indcollation[k]
      WHERE i.indrelid = ?::oid AND i.indisvalid AND i.indpred IS NULL
      GROUP BY i.indexrelid, i.indisunique, i.indimmediate, i.indisprimary ORDER BY i.indisprimary DESC, i.indexrelid"""
          .formatted(CatalogSql.INDEX_KEYS);

  private final Connection connection;

  private final Map<QualifiedName, Optional<TableDefinition>> read = new HashMap<>();

  public CatalogReader(Connection connection) {
    this.connection = connection;
  }

  public Optional<TableDefinition> table(QualifiedName name) throws SQLException {
    Optional<TableDefinition> table = read.get(name);
    if (table == null) {
      table = Sql.first(connection, TABLE, row -> table(name, row), name.sql());
      read.put(name, table);
    }
    return table;
  }

  /** Forgets the tables that it has read, after DDL. */
  public void forget() {
    read.clear();
  }

  private TableDefinition table(QualifiedName name, ResultSet row) throws SQLException {
    List<String> schemas = Sql.list(row, "schemas");
    List<String> names = Sql.list(row, "names");
    Map<String, ColumnDefinition> columns = new LinkedHashMap<>();
    Sql.query(connection, COLUMNS, CatalogReader::column, row.getString("oid"))
        .forEach(column -> columns.put(column.name(), column));
    return new TableDefinition(
        name,
        row.getString("relkind").charAt(0),
        row.getBoolean("relispartition"),
        row.getBoolean("relhassubclass"),
        IntStream.range(0, names.size())
            .mapToObj(i -> new QualifiedName(schemas.get(i), names.get(i)))
            .toList(),
        columns,
        Sql.query(connection, INDEXES, CatalogReader::index, row.getString("oid")).stream()
            .filter(index -> !index.columns().isEmpty())
            .toList(),
        row.getBoolean("replica_triggers"),
        row.getBoolean("unwanted_triggers"),
        row.getBoolean("has_functions"));
  }

  private static ColumnDefinition column(ResultSet row) throws SQLException {
    return new ColumnDefinition(
        row.getString("attname"),
        new Column.Type(
            new QualifiedName(row.getString("nspname"), row.getString("typname")),
            row.getInt("modifier")),
        row.getString("base_sql"),
        row.getString("exact_sql"),
        row.getBoolean("is_scalar"),
        row.getBoolean("is_array"),
        row.getBoolean("is_domain"),
        row.getBoolean("attnotnull"),
        row.getBoolean("is_generated"),
        row.getBoolean("always_identity"),
        row.getString("expression"));
  }

  private static TableDefinition.Index index(ResultSet row) throws SQLException {
    List<String> columns = Sql.list(row, "columns");
    int plain = columns.contains("") ? columns.indexOf("") : columns.size();
    return new TableDefinition.Index(
        columns.subList(0, plain),
        Sql.list(row, "operators").subList(0, plain),
        row.getBoolean("is_unique") && plain == columns.size());
  }

  /**
   * A type as this server formats it. A user's type may be in another schema, if it is the only one
   * of that name.
   */
  public Optional<String> type(QualifiedName name, int modifier) throws SQLException {
    return Sql.texts(
            connection,
            """
            SELECT format_type(oid, ?) FROM (
              SELECT t.oid, n.nspname = ? AS exact, count(*) OVER () AS namesakes
              FROM pg_type t JOIN pg_namespace n ON n.oid = t.typnamespace
              WHERE t.typname = ? AND t.typtype <> 'p' AND (n.nspname = 'pg_catalog') = ?) found
            WHERE exact OR namesakes = 1
            """,
            modifier,
            name.schema(),
            name.name(),
            name.schema().equals("pg_catalog"))
        .stream()
        .findFirst();
  }

  public boolean inherits(QualifiedName table, QualifiedName parent) throws SQLException {
    return Sql.anyTrue(
        connection,
        "SELECT true FROM pg_inherits WHERE inhrelid = to_regclass(?) AND inhparent = to_regclass(?)",
        table.sql(),
        parent.sql());
  }

  public static boolean hasSchema(Connection connection, String schema) throws SQLException {
    return Sql.anyTrue(connection, "SELECT true FROM pg_namespace WHERE nspname = ?", schema);
  }

  /** Whether a relation exists. Unlike to_regclass, this needs no right on its schema. */
  public static boolean exists(Connection connection, QualifiedName relation) throws SQLException {
    return Sql.anyTrue(
        connection,
        "SELECT true FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace WHERE (nspname, relname) = (?, ?)",
        relation.schema(),
        relation.name());
  }

  /** A table's columns by name; none, if there is no such table. */
  public static Map<String, ColumnDefinition> columns(Connection connection, QualifiedName table)
      throws SQLException {
    return new CatalogReader(connection)
        .table(table)
        .map(TableDefinition::columns)
        .orElse(Map.of());
  }

  public boolean hasSchema(String schema) throws SQLException {
    return hasSchema(connection, schema);
  }

  /** Whether there are rows in a table, named as in a FROM clause. */
  public boolean hasRows(String from) throws SQLException {
    return Sql.anyTrue(connection, "SELECT EXISTS (SELECT FROM " + from + ")");
  }

  /** A value as the server quotes it, for DDL, which takes no parameters. */
  public String literal(String value) throws SQLException {
    return Sql.text(connection, "SELECT quote_literal(?::text)", value);
  }
}
