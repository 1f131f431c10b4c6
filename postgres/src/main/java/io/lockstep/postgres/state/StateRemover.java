package io.lockstep.postgres.state;

import io.lockstep.postgres.catalog.Publication;
import io.lockstep.postgres.jdbc.Sql;
import io.lockstep.postgres.jdbc.SqlFile;
import java.sql.Connection;
import java.sql.SQLException;
import java.util.List;

/**
 * Takes a stream's state out of a target, and after the last stream all that the sink installed.
 */
public record StateRemover(Connection connection) {
  private static final List<String> TABLES =
      List.of(
          "streams",
          "progress",
          "offsets",
          "facts",
          "tables",
          "layouts",
          "conflicts",
          "readings",
          "holds",
          "relations",
          "objects",
          "staged",
          "reloads",
          "suspended",
          "large_objects");

  private static final List<String> FUNCTIONS =
      List.of(
          "enlist", "sessions", "claim", "begin_turn", "take_turn", "expect", "fence", "wait_for");

  /** Whether the database has anything of a stream. */
  public boolean has(String stream) throws SQLException {
    return SchemaMigrator.has(connection, "streams")
        && Sql.anyTrue(
            connection,
            "SELECT NOT EXISTS (TABLE lockstep.streams) OR ? IN (SELECT name FROM lockstep.streams)",
            stream);
  }

  /** Call it once the stream's sink is gone. */
  public void remove(String stream) throws SQLException {
    Sql.execute(connection, "BEGIN; SET LOCAL lock_timeout = '30s'; SELECT " + SchemaMigrator.LOCK);
    for (String table : TABLES) {
      if (SchemaMigrator.has(connection, table)) {
        Sql.run(connection, "DELETE FROM lockstep." + table + " WHERE name = ?", stream);
      }
    }
    if (Sql.anyTrue(connection, "SELECT NOT EXISTS (TABLE lockstep.streams)")) {
      Sql.execute(
          connection,
          "DROP VIEW IF EXISTS lockstep.status; DROP FUNCTION IF EXISTS lockstep.%s; DROP TABLE IF EXISTS lockstep.version, lockstep.%s"
              .formatted(
                  String.join(", lockstep.", FUNCTIONS), String.join(", lockstep.", TABLES)));
    }
    Sql.execute(connection, "COMMIT");
  }

  /**
   * Once no stream comes from the database or goes to it, drops a writable node's triggers and
   * versions, and the schema {@code lockstep} if that leaves it empty.
   */
  public void removeRest() throws SQLException {
    if (SchemaMigrator.has(connection, "streams")
        || Sql.anyTrue(
            connection,
            """
 SELECT true FROM pg_publication WHERE obj_description(oid, 'pg_publication') LIKE ?
 UNION SELECT true FROM pg_replication_slots LEFT JOIN pg_stat_activity ON pid = active_pid
 WHERE database = current_database() AND NOT temporary AND (slot_name LIKE 'lockstep%' OR application_name LIKE 'lockstep %')""",
            Publication.COMMENT + "%")) {
      return;
    }
    Sql.execute(connection, SqlFile.read(StateRemover.class, "remove-rest.sql"));
  }
}
