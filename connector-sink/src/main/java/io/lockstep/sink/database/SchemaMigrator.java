package io.lockstep.sink.database;

import static java.nio.charset.StandardCharsets.UTF_8;
import static java.util.Objects.requireNonNull;

import java.io.IOException;
import java.io.InputStream;
import java.io.UncheckedIOException;
import java.sql.Connection;
import java.sql.SQLException;
import org.apache.kafka.connect.errors.ConnectException;

/** Creates the schema {@code lockstep}, or brings an older one up to date. */
final class SchemaMigrator {
  static final int VERSION = 4;

  private SchemaMigrator() {}

  static void install(Connection connection) throws SQLException {
    if (installed(connection) == VERSION) {
      return;
    }
    Sql.execute(
        connection,
        "BEGIN; SET LOCAL idle_in_transaction_session_timeout = '15s'; SELECT pg_advisory_xact_lock(1280527185, 0)");
    if (!hasSchema(connection)) {
      Sql.execute(connection, "CREATE SCHEMA lockstep");
    }
    for (int version = installed(connection) + 1; version <= VERSION; version++) {
      Sql.execute(connection, script(version));
      Sql.run(connection, "INSERT INTO lockstep.version VALUES (?)", version);
    }
    Sql.execute(connection, "COMMIT");
  }

  static boolean hasSchema(Connection connection) throws SQLException {
    return Sql.holds(connection, "SELECT true FROM pg_namespace WHERE nspname = 'lockstep'");
  }

  /** The schema's version, or 0 if there is none. */
  static int installed(Connection connection) throws SQLException {
    if (!Sql.holds(
        connection,
        "SELECT true FROM pg_tables WHERE schemaname = 'lockstep' AND tablename = 'version'")) {
      return 0;
    }
    int version =
        Sql.query(connection, "SELECT max(version) FROM lockstep.version", row -> row.getInt(1))
            .get(0);
    if (version > VERSION) {
      throw new ConnectException(
          "The target's schema lockstep has version "
              + version
              + ", and this sink knows only versions up to "
              + VERSION
              + ". Install a newer release of the sink.");
    }
    return version;
  }

  private static String script(int version) {
    try (InputStream script =
        SchemaMigrator.class.getResourceAsStream("schema-" + version + ".sql")) {
      return new String(requireNonNull(script).readAllBytes(), UTF_8);
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
  }
}
