package io.lockstep.postgres.state;

import io.lockstep.postgres.catalog.CatalogReader;
import io.lockstep.postgres.jdbc.Sql;
import io.lockstep.postgres.jdbc.SqlFile;
import io.lockstep.protocol.QualifiedName;
import java.sql.Connection;
import java.sql.SQLException;

/** Creates the schema {@code lockstep}, or brings an older one up to date. */
public final class SchemaMigrator {
  /**
   * Serialises everything that installs objects in the schema, the source's version triggers too.
   */
  public static final String LOCK = "pg_advisory_xact_lock(1280527185, 0)";

  private static final int VERSION = 5;

  private SchemaMigrator() {}

  public static void install(Connection connection) throws SQLException {
    if (installed(connection) == VERSION) {
      return;
    }
    Sql.execute(
        connection, "BEGIN; SET LOCAL idle_in_transaction_session_timeout = '15s'; SELECT " + LOCK);
    if (!CatalogReader.hasSchema(connection, "lockstep")) {
      Sql.execute(connection, "CREATE SCHEMA lockstep");
    }
    for (int version = installed(connection) + 1; version <= VERSION; version++) {
      Sql.execute(connection, SqlFile.read(SchemaMigrator.class, "schema-" + version + ".sql"));
      Sql.run(connection, "INSERT INTO lockstep.version VALUES (?)", version);
    }
    Sql.execute(connection, "COMMIT");
  }

  /** Whether the schema has a table or a view. It has none before a sink has started. */
  public static boolean has(Connection connection, String relation) throws SQLException {
    return CatalogReader.exists(connection, new QualifiedName("lockstep", relation));
  }

  /** The schema's version, or 0 if there is none. */
  public static int installed(Connection connection) throws SQLException {
    if (!has(connection, "version")) {
      return 0;
    }
    int version =
        (int) Sql.number(connection, "SELECT coalesce(max(version), 0) FROM lockstep.version");
    if (version > VERSION) {
      throw new StreamStateException(
          "The target's schema lockstep has version %s, and this sink knows only versions up to %s. Install a newer release of the sink."
              .formatted(version, VERSION));
    }
    return version;
  }
}
