package io.lockstep.cli.deploy;

import io.lockstep.postgres.catalog.Publication;
import io.lockstep.postgres.jdbc.Sql;
import io.lockstep.postgres.jdbc.SqlErrors;
import java.sql.Connection;
import java.sql.SQLException;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;

/** The tables that have REPLICA IDENTITY FULL only because Lockstep publishes them. */
record FullIdentities(List<String> tables) {
  static final FullIdentities NONE = new FullIdentities(List.of());

  /**
   * Reads them from the publication's comment, and from the event triggers' list if there is one.
   */
  static FullIdentities read(Connection source, Optional<Publication> publication, boolean captured)
      throws SQLException {
    return new FullIdentities(
        Sql.texts(
            source,
            "SELECT oid::regclass FROM pg_class WHERE oid = ANY (?::oid[])"
                + (captured ? " OR oid IN (SELECT relid FROM lockstep.full_identities)" : ""),
            (Object) publication.map(Publication::fullIdentities).orElse(new long[0])));
  }

  /**
   * Gives the tables of these names their default identity. One that another of Lockstep's
   * publications has is left to the removal of that. Returns what an operator must do instead.
   */
  List<String> restore(Connection database) throws SQLException {
    List<String> notes = new ArrayList<>();
    Sql.execute(database, "SET lock_timeout = '5s'");
    for (String table : tables) {
      for (String oid :
          Sql.texts(
              database,
              "SELECT oid FROM pg_class WHERE oid = to_regclass(?) AND relreplident = 'f'",
              table)) {
        String sql = "ALTER TABLE " + table + " REPLICA IDENTITY DEFAULT";
        try {
          restore(database, Long.parseLong(oid), sql);
        } catch (SQLException e) {
          notes.add(
              "This failed with %s, so run it later: %s;".formatted(SqlErrors.describe(e), sql));
        }
      }
    }
    return notes;
  }

  private static void restore(Connection database, long oid, String sql) throws SQLException {
    List<String> publications =
        Sql.texts(
            database,
            "SELECT pubname FROM pg_publication_tables WHERE format('%I.%I', schemaname, tablename)::regclass IN (?::oid, pg_partition_root(?::oid))",
            oid,
            oid);
    if (publications.isEmpty()) {
      Sql.execute(database, sql);
    }
    for (String name : publications) {
      Publication other = Publication.find(database, name).orElseThrow();
      if (other.comment().startsWith(Publication.COMMENT)) {
        Sql.execute(database, other.noteFullIdentitySql(name, oid));
      }
    }
  }
}
