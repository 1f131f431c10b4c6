package io.lockstep.postgres.trigger;

import io.lockstep.postgres.catalog.CatalogReader;
import io.lockstep.postgres.catalog.Publication;
import io.lockstep.postgres.definition.DefinitionReader;
import io.lockstep.postgres.jdbc.Sessions;
import io.lockstep.postgres.jdbc.Sql;
import io.lockstep.postgres.jdbc.SqlErrors;
import io.lockstep.postgres.jdbc.SqlFile;
import io.lockstep.postgres.state.SchemaMigrator;
import io.lockstep.protocol.ControlMessageCodec;
import io.lockstep.protocol.QualifiedName;
import java.sql.Connection;
import java.sql.SQLException;
import java.util.List;
import java.util.Map;
import java.util.Optional;

/**
 * Installs and removes a source's event triggers. The connectors of one database share them, each
 * known by its slot.
 */
public record SchemaTriggers(Connection connection, String slot) {
  /** What an operator is told before the triggers are installed. */
  public static final String SUMMARY =
      "four event triggers named lockstep_*, and in the schema lockstep their functions, a log table that it publishes, two small tables and a sequence";

  private static final List<String> EVENTS =
      List.of("ddl_command_start", "ddl_command_end", "sql_drop", "table_rewrite");

  private static final List<String> FUNCTIONS =
      List.of(
          "capture_schema",
          "is_alone",
          "sees_all_migrations",
          "log_part",
          "tables_of_parts",
          "describe_objects",
          "publish_tables",
          "unpublish_unlogged",
          "is_published",
          "changed_objects",
          "is_written",
          "stop_capture");

  /**
   * Starts a transaction whose own DDL is not logged, and that keeps the application waiting only
   * briefly.
   */
  private static final String BEGIN =
      "BEGIN; SET LOCAL lockstep.capturing = on; SET LOCAL lock_timeout = '1s'; SELECT "
          + SchemaMigrator.LOCK
          + ";\n";

  private static String sql(String file) {
    return SqlFile.read(SchemaTriggers.class, file + ".sql");
  }

  private String functions() throws SQLException {
    return SqlFile.fill(
        String.join("\n", sql("changed"), sql("publish"), sql("capture"), sql("remove")),
        Map.of(
            "lock",
            SchemaMigrator.LOCK,
            "functions",
            "lockstep." + String.join(", lockstep.", FUNCTIONS),
            "scope",
            DefinitionReader.scopeSql("changed"),
            "definitions",
            DefinitionReader.jsonSql("lockstep_scope"),
            "pinned",
            String.join(" ", Sessions.PRINTING),
            "by_schema",
            Sql.majorVersion(connection) < 15
                ? ""
                : "OR EXISTS (SELECT FROM pg_publication_namespace JOIN pg_class c ON relnamespace = pnnspid WHERE pnpubid = p.oid AND c.oid = ANY (line))"));
  }

  /** Why this role cannot install the triggers, if it cannot. It changes nothing. */
  public Optional<String> obstacle() throws SQLException {
    if (Sql.anyTrue(connection, "SELECT pg_is_in_recovery()")) {
      return Optional.of("the source is a standby, where no event trigger can be created");
    }
    // Whoever owns the schema could replace what the triggers call.
    List<String> owners =
        Sql.texts(
            connection,
            "SELECT rolname FROM pg_namespace JOIN pg_roles r ON r.oid = nspowner WHERE nspname = 'lockstep' AND NOT rolsuper AND NOT pg_has_role(r.oid, current_user, 'MEMBER')");
    if (!owners.isEmpty()) {
      return Optional.of(
          "the source's schema lockstep belongs to role "
              + owners.get(0)
              + ", which could make the event triggers run its code");
    }
    try {
      // The server checks the privilege before it looks for the function.
      Sql.execute(
          connection,
          "CREATE EVENT TRIGGER lockstep_probe ON sql_drop EXECUTE FUNCTION pg_catalog.lockstep_probe()");
    } catch (SQLException e) {
      if (SqlErrors.state(e).equals(SqlErrors.NOT_PERMITTED)) {
        return Optional.of(
            "role "
                + Sql.role(connection)
                + " may not create event triggers on the source, which takes a superuser or the provider's admin role");
      } else if (!SqlErrors.state(e).equals("42883")) {
        throw e;
      }
    }
    return Optional.empty();
  }

  /**
   * The other publications of all tables, unless the log exists. Their subscribers would stop at
   * its first row.
   */
  public List<String> endangeredPublications(String own) throws SQLException {
    return CatalogReader.exists(connection, SchemaLog.TABLE)
        ? List.of()
        : Sql.texts(
            connection,
            "SELECT pubname FROM pg_publication WHERE puballtables AND pubname <> ? AND coalesce(obj_description(oid, 'pg_publication'), '') NOT LIKE ? ORDER BY 1",
            own,
            Publication.COMMENT + "%");
  }

  /**
   * Creates whatever is missing, disabled or from another release, and publishes the log if the
   * publication exists. If anything was missing, it logs a gap.
   *
   * @param publishes whether every new table belongs in the publication
   */
  public void install(String publication, boolean publishes) throws SQLException {
    String functions = functions();
    String version =
        "Lockstep's schema capture " + Long.toHexString(ControlMessageCodec.digest(functions));
    boolean working = isWorking(publication);
    if (working
        && Sql.anyTrue(
            connection,
            "SELECT obj_description('lockstep.capture_schema'::regproc, 'pg_proc') = ? AND publication = ? AND publishes = ? FROM lockstep.schema_readers WHERE slot = ?",
            version,
            publication,
            publishes,
            slot)) {
      return;
    }
    try {
      Sql.execute(
          connection, BEGIN + "CREATE SCHEMA IF NOT EXISTS lockstep;\n" + sql("log") + functions);
      Sql.execute(
          connection, "COMMENT ON FUNCTION lockstep.capture_schema IS " + Sql.literal(version));
      revokeDefaultPrivileges();
      for (String event : EVENTS) {
        Sql.execute(
            connection,
            "DROP EVENT TRIGGER IF EXISTS lockstep_%1$s; CREATE EVENT TRIGGER lockstep_%1$s ON %1$s %2$s EXECUTE FUNCTION lockstep.capture_schema(); ALTER EVENT TRIGGER lockstep_%1$s ENABLE ALWAYS"
                .formatted(
                    event, event.equals("ddl_command_start") ? "WHEN TAG IN ('ALTER TABLE')" : ""));
      }
      if (lacksLog(publication)) {
        Sql.execute(
            connection,
            "ALTER PUBLICATION "
                + QualifiedName.quote(publication)
                + " ADD TABLE lockstep.schema_log");
      }
      Sql.run(
          connection,
          "INSERT INTO lockstep.schema_readers VALUES (?, ?, ?) ON CONFLICT (slot) DO UPDATE SET publication = excluded.publication, publishes = excluded.publishes",
          slot,
          publication,
          publishes);
      SchemaLog log = new SchemaLog(connection, slot);
      if (!working) {
        log.addGap("the event triggers or their log were missing or disabled");
      }
      log.rememberTriggers();
      Sql.execute(connection, "COMMIT");
    } catch (SQLException e) {
      if (!connection.isClosed()) {
        Sql.execute(connection, "ROLLBACK");
      }
      throw e;
    }
  }

  /**
   * Takes back what ALTER DEFAULT PRIVILEGES has granted on the new tables. TRIGGER would let a
   * role run code as the log's owner.
   */
  private void revokeDefaultPrivileges() throws SQLException {
    for (String revoke :
        Sql.texts(
            connection,
            """
            SELECT DISTINCT format('REVOKE ALL ON %s FROM %s', oid::regclass, coalesce(nullif(grantee, 0)::regrole::text, 'PUBLIC')) FROM pg_class, aclexplode(relacl)
            WHERE relnamespace = 'lockstep'::regnamespace AND relname IN ('schema_log', 'schema_log_id_seq', 'last_migration', 'schema_readers', 'full_identities') AND grantee <> relowner""")) {
      Sql.execute(connection, revoke);
    }
  }

  private boolean isWorking(String publication) throws SQLException {
    return Sql.anyTrue(
            connection,
            """
            SELECT (SELECT count(*) FROM pg_event_trigger WHERE evtname = ANY (?::name[]) AND evtenabled = 'A') = ?
              AND (SELECT count(*) FROM pg_proc WHERE proname = ANY (?::name[]) AND pronamespace = to_regnamespace('lockstep')) = ?
              AND (SELECT bool_and(to_regclass('lockstep.' || name) IS NOT NULL) FROM unnest('{schema_log, schema_readers, last_migration, full_identities}'::text[]) name)""",
            EVENTS.stream().map(event -> "lockstep_" + event).toArray(String[]::new),
            EVENTS.size(),
            FUNCTIONS.toArray(String[]::new),
            FUNCTIONS.size())
        && !lacksLog(publication);
  }

  private boolean lacksLog(String publication) throws SQLException {
    return Sql.anyTrue(
        connection,
        "SELECT NOT lockstep.is_published('lockstep.schema_log'::regclass, pubname) FROM pg_publication WHERE pubname = ?",
        publication);
  }

  /**
   * The statement that has a table's full replica identity taken back once it gets a key, or
   * capture ends.
   */
  public static String noteFullIdentitySql(long table) {
    return "INSERT INTO lockstep.full_identities VALUES (" + table + ") ON CONFLICT DO NOTHING";
  }

  /** Whether this slot's connector has installed the triggers, as far as this role can see. */
  public boolean isInstalled() throws SQLException {
    return Sql.anyTrue(
            connection,
            "SELECT true FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace WHERE (nspname, relname) = ('lockstep', 'schema_readers') AND pg_has_role(relowner, 'USAGE')")
        && Sql.anyTrue(connection, "SELECT true FROM lockstep.schema_readers WHERE slot = ?", slot);
  }

  /**
   * The statement that takes this connector off the log's readers, and after the last one removes
   * everything.
   */
  public static String removeSql(String slot) {
    return "SELECT lockstep.stop_capture(" + Sql.literal(slot) + ")";
  }

  public void remove() throws SQLException {
    Sql.execute(connection, removeSql(slot));
  }
}
