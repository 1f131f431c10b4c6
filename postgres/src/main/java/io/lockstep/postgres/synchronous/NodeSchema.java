package io.lockstep.postgres.synchronous;

import io.lockstep.postgres.jdbc.Sessions;
import io.lockstep.postgres.jdbc.Sql;
import io.lockstep.postgres.jdbc.SqlErrors;
import io.lockstep.postgres.jdbc.SqlFile;
import io.lockstep.postgres.state.SchemaMigrator;
import io.lockstep.protocol.QualifiedName;
import io.lockstep.protocol.synchronous.LogEntryCodec;
import java.sql.Connection;
import java.sql.SQLException;
import java.util.List;
import java.util.Map;

/** Installs a synchronous node's tables and functions, and takes them away. */
public record NodeSchema(Connection connection) {
  /** The first version that can flush a logical message. */
  public static final int OLDEST_VERSION = 17;

  /**
   * The class of the shared advisory lock that a sealed transaction holds. Its number is the low
   * half of the proposal's id.
   */
  public static final int SEALED_LOCK = 1280527190;

  /** The class of the advisory lock on which sealed transactions sleep. */
  public static final int WAKEUP_LOCK = 1280527191;

  /** The class of the advisory lock of the one session that gives verdicts and claims. */
  public static final int SINK_LOCK = 1280527192;

  /** SQL for a column's name and type, from {@code pg_attribute}. Nodes compare these. */
  public static final String COLUMN = "format('%I %s', attname, format_type(atttypid, atttypmod))";

  /**
   * Selects a number that changes when a table may need its triggers, or a constraint may be an
   * obstacle.
   */
  public static final String CATALOG_DIGEST =
      """
    SELECT bit_xor(hashtextextended(part, 0)) FROM (
      SELECT concat_ws(' ', c.oid, nspname, relname, relowner) FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace WHERE relkind = 'r' AND relpersistence = 'p'
      UNION ALL SELECT c.oid::text FROM pg_constraint c JOIN pg_class r ON r.oid = conrelid WHERE (condeferrable OR contype = 'f') AND relpersistence <> 't') parts(part)""";

  /** Truncating would lock a table that every commit uses. */
  private static final String VACUUM =
      "autovacuum_vacuum_scale_factor = 0, autovacuum_vacuum_threshold = 1000, vacuum_truncate = false";

  /** Creates what is missing, replaces the functions, and gives the node this name and slot. */
  public void install(String stream, String name, String slot, String messagePrefix)
      throws SQLException {
    SchemaMigrator.install(connection);
    Sql.execute(connection, "BEGIN; SELECT " + SchemaMigrator.LOCK);
    boolean isNew = !NodeIdentity.exists(connection);
    if (isNew) {
      run("tables.sql", Map.of("vacuum", VACUUM));
      Sql.run(connection, "INSERT INTO lockstep.node VALUES (?, '', 0, '')", stream);
    }
    run(
        "functions.sql",
        Map.of(
            "prefix",
            Sql.literal(messagePrefix),
            "printing",
            String.join(" ", Sessions.PRINTING),
            "most_bytes",
            Integer.toString(LogEntryCodec.MOST_ROW_BYTES),
            "column",
            COLUMN,
            "catalog_digest",
            CATALOG_DIGEST,
            "sealed_lock",
            Integer.toString(SEALED_LOCK),
            "wakeup_lock",
            Integer.toString(WAKEUP_LOCK)));
    if (isNew) {
      Sql.execute(
          connection,
          "CREATE CONSTRAINT TRIGGER seal AFTER INSERT ON lockstep.seals INITIALLY DEFERRED FOR EACH ROW EXECUTE FUNCTION lockstep.seal(); ALTER TABLE lockstep.seals ENABLE ALWAYS TRIGGER seal");
    }
    Sql.run(
        connection,
        "UPDATE lockstep.node SET name = n, slot = s, installation = CASE WHEN name = n THEN installation ELSE uuid_hash_extended(gen_random_uuid(), 0) END"
            + " FROM CAST(? AS text) n, CAST(? AS text) s WHERE (name, slot) <> (n, s)",
        name,
        slot);
    Sql.execute(connection, "SET LOCAL synchronous_commit = local; COMMIT");
  }

  private void run(String file, Map<String, String> values) throws SQLException {
    Sql.execute(connection, SqlFile.fill(SqlFile.read(NodeSchema.class, file), values));
  }

  /** The SQL that gives a table its triggers, or turns them on again. */
  public static String createTriggersSql(QualifiedName table) {
    return """
        CREATE OR REPLACE TRIGGER "~lockstep_commit" AFTER INSERT OR UPDATE OR DELETE ON %1$s FOR EACH ROW EXECUTE FUNCTION lockstep.capture();
        CREATE OR REPLACE TRIGGER "~lockstep_commit_truncate" BEFORE TRUNCATE ON %1$s EXECUTE FUNCTION lockstep.capture()"""
        .formatted(table.sql());
  }

  public static String dropTriggersSql(QualifiedName table) {
    return "DROP TRIGGER IF EXISTS \"~lockstep_commit\" ON %1$s; DROP TRIGGER IF EXISTS \"~lockstep_commit_truncate\" ON %1$s"
        .formatted(table.sql());
  }

  /** The tables that have a trigger of the node's, and whether both are on. */
  public Map<QualifiedName, Boolean> triggers() throws SQLException {
    return Sql.map(
        connection,
        """
        SELECT nspname, relname, count(*) FILTER (WHERE tgenabled = 'O') = 2
        FROM pg_trigger JOIN pg_class c ON c.oid = tgrelid JOIN pg_namespace n ON n.oid = relnamespace
        WHERE tgfoid = to_regproc('lockstep.capture') GROUP BY 1, 2""",
        Sql::name,
        row -> row.getBoolean(3));
  }

  /** The sessions that wait for a verdict, or are committing after one. */
  public List<Integer> sealedSessions() throws SQLException {
    return Sql.query(
        connection,
        "SELECT pid FROM pg_locks WHERE locktype = 'advisory' AND classid = %s AND objsubid = 2 AND database = (SELECT oid FROM pg_database WHERE datname = current_database())"
            .formatted(SEALED_LOCK),
        row -> row.getInt(1));
  }

  /**
   * Makes commits ordinary again, and stops the sink. Those that wait for a verdict end with 08007.
   */
  public void release(String stream) throws SQLException {
    run("release.sql", Map.of("stream", Sql.literal(stream)));
    Sql.run(connection, "SELECT pg_terminate_backend(lockstep.sessions(?))", stream);
    for (int pid : sealedSessions()) {
      try {
        Sql.run(connection, "SELECT pg_cancel_backend(?)", pid);
      } catch (SQLException e) {
        if (!SqlErrors.state(e).equals(SqlErrors.NOT_PERMITTED)) {
          throw e; // A superuser's session gives up by itself.
        }
      }
    }
  }

  /** After {@link #release}, drops the triggers, one table at a time, and then the rest. */
  public void drop() throws SQLException {
    for (QualifiedName table : triggers().keySet()) {
      Sql.execute(connection, dropTriggersSql(table));
    }
    Sql.execute(
        connection,
        """
        DROP TABLE lockstep.seals, lockstep.writes, lockstep.commits, lockstep.verdicts, lockstep.rounds, lockstep.node;
        DROP SEQUENCE lockstep.wakeup, lockstep.examined;
        DROP FUNCTION lockstep.send, lockstep.too_large, lockstep.capture, lockstep.sync, lockstep.take_writes, lockstep.verdict, lockstep.seal;
        REVOKE USAGE ON SCHEMA lockstep FROM PUBLIC""");
  }
}
