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

  private static final String FULL_IDENTITY = "Set REPLICA IDENTITY FULL on table ";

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
    return (comment + "\n").startsWith(COMMENT + slot + "\n");
  }

  /**
   * The statement that adds a line to the comment, to say that Lockstep gave a table its full
   * identity.
   */
  public String noteFullIdentitySql(String name, long table) {
    return "COMMENT ON PUBLICATION "
        + QualifiedName.quote(name)
        + " IS "
        + Sql.literal(comment + "\n" + FULL_IDENTITY + table);
  }

  /** The OIDs of the tables so noted. */
  public long[] fullIdentities() {
    return comment
        .lines()
        .filter(line -> line.matches(FULL_IDENTITY + "\\d{1,10}"))
        .mapToLong(line -> Long.parseLong(line.substring(FULL_IDENTITY.length())))
        .toArray();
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
