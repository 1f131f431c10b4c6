package io.lockstep.postgres.catalog;

import io.lockstep.postgres.jdbc.Sql;
import io.lockstep.postgres.jdbc.SqlFile;
import io.lockstep.protocol.Problem;
import io.lockstep.protocol.QualifiedName;
import java.sql.Connection;
import java.sql.SQLException;
import java.util.List;
import java.util.stream.Stream;

/**
 * A table that holds rows, and what publishing it would take.
 *
 * @param identified whether the WAL would say which row an update or a delete means
 * @param virtual whether it has a virtual generated column, which no publication can send
 * @param keyedRoot whether its root has a primary key, which gives every later partition an
 *     identity
 * @param readable whether this role can read all its rows
 * @param postgis whether it is PostGIS's {@code spatial_ref_sys}
 */
public record PublishableTable(
    long oid,
    QualifiedName name,
    List<QualifiedName> ancestors,
    boolean logged,
    boolean identified,
    boolean fullIdentity,
    boolean virtual,
    boolean keyedRoot,
    boolean readable,
    boolean rowSecurity,
    boolean owned,
    boolean postgis) {

  /**
   * Selects every table. Before PostgreSQL 18 a generated column is never sent, so a key with one
   * does not count as a replica identity.
   */
  private static final String ALL =
      SqlFile.read(PublishableTable.class, "publishable-tables.sql")
          .formatted(
              CatalogSql.ANCESTORS,
              CatalogSql.IS_READABLE,
              CatalogSql.IS_POSTGIS,
              CatalogSql.IS_IDENTITY_INDEX);

  /** Every such table of the database, oldest first. */
  public static List<PublishableTable> all(Connection connection) throws SQLException {
    return Sql.query(
        connection,
        ALL,
        row ->
            new PublishableTable(
                row.getLong("oid"),
                new QualifiedName(row.getString("nspname"), row.getString("relname")),
                Sql.names(row, "ancestors"),
                row.getBoolean("logged"),
                row.getBoolean("identified"),
                row.getBoolean("full_identity"),
                row.getBoolean("virtual"),
                row.getBoolean("keyed_root"),
                row.getBoolean("readable"),
                row.getBoolean("row_security"),
                row.getBoolean("owned"),
                row.getBoolean("postgis")));
  }

  public QualifiedName root() {
    return ancestors.isEmpty() ? name : ancestors.get(ancestors.size() - 1);
  }

  /** Its name, and then its ancestors'. */
  public List<QualifiedName> nameAndAncestors() {
    return Stream.concat(Stream.of(name), ancestors.stream()).toList();
  }

  /**
   * Whether the server would refuse its updates and deletes once it is published, even with a full
   * identity.
   */
  public boolean isUnpublishable() {
    return virtual && (fullIdentity || !identified);
  }

  /** The cause and the remedy, for a table that {@link #isUnpublishable}. */
  public String whyUnpublishable() {
    return "has a virtual generated column and no key as its replica identity, so the source refuses its updates and deletes while it is published."
        + " Give it a primary key and run ALTER TABLE "
        + name.sql()
        + " REPLICA IDENTITY DEFAULT, or leave it out with table.exclude.list.";
  }

  public String fullIdentitySql() {
    return "ALTER TABLE " + name.sql() + " REPLICA IDENTITY FULL";
  }

  public Problem problem(String predicate) {
    return Problem.ofTable(name, ancestors, predicate);
  }
}
