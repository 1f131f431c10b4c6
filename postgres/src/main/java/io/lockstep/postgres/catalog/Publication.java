package io.lockstep.postgres.catalog;

import io.lockstep.postgres.jdbc.Sql;
import io.lockstep.protocol.QualifiedName;
import java.sql.Connection;
import java.sql.SQLException;
import java.util.Collections;
import java.util.List;
import java.util.Optional;
import java.util.Set;

/**
 * A publication as the catalog has it.
 *
 * @param complete whether it sends inserts, updates, deletes and truncates
 * @param lacksGenerated whether it leaves out generated columns that the server could send
 */
public record Publication(boolean complete, boolean lacksGenerated, String comment) {
  /** The comment of a publication that a source connector created is this and its slot's name. */
  public static final String COMMENT = "Kept by Lockstep for slot ";

  public static Optional<Publication> find(Connection connection, String name) throws SQLException {
    return Sql.first(
        connection,
        "SELECT pubinsert AND pubupdate AND pubdelete AND pubtruncate, to_jsonb(p) ->> 'pubgencols' = 'n',"
            + " coalesce(obj_description(oid, 'pg_publication'), '') FROM pg_publication p WHERE pubname = ?",
        row -> new Publication(row.getBoolean(1), row.getBoolean(2), row.getString(3)),
        name);
  }

  /** Whether the connector with this slot created it. */
  public boolean isKeptFor(String slot) {
    return comment.equals(COMMENT + slot);
  }

  /** The tables under whose names a publication sends rows. */
  public static Set<QualifiedName> members(Connection connection, String name) throws SQLException {
    return Set.copyOf(
        Sql.query(
            connection,
            "SELECT n.nspname, c.relname" + PublicationQuery.from(connection),
            Sql::name,
            name));
  }

  /** Those of these tables whose rows a publication does not send. */
  public static List<PublishableTable> unpublished(
      Connection connection, String name, List<PublishableTable> tables) throws SQLException {
    Set<QualifiedName> members = members(connection, name);
    return tables.stream()
        .filter(table -> Collections.disjoint(members, table.nameAndAncestors()))
        .toList();
  }
}
