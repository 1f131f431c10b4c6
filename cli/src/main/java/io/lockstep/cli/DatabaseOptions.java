package io.lockstep.cli;

import io.lockstep.cli.terminal.CommandException;
import io.lockstep.postgres.jdbc.ConnectionInfo;
import io.lockstep.postgres.jdbc.Sql;
import java.sql.Connection;
import java.sql.SQLException;
import java.util.List;
import java.util.Locale;
import java.util.concurrent.ThreadLocalRandom;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine;

/** The options that name the two databases. */
final class DatabaseOptions {
  @CommandLine.Option(
      names = "--source",
      paramLabel = "URL",
      defaultValue = "${env:LOCKSTEP_SOURCE}",
      description =
          "The database to copy, as a postgresql:// or JDBC URL, or libpq's key=value string. Or set LOCKSTEP_SOURCE. A password may come from PGPASSWORD or .pgpass.")
  @Nullable ConnectionInfo source;

  @CommandLine.Option(
      names = "--target",
      paramLabel = "URL",
      defaultValue = "${env:LOCKSTEP_TARGET}",
      description = "The database to copy it to. Or set LOCKSTEP_TARGET.")
  @Nullable ConnectionInfo target;

  ConnectionInfo source() {
    return given(source, "source");
  }

  ConnectionInfo target() {
    return given(target, "target");
  }

  void swap() {
    ConnectionInfo former = source;
    source = target;
    target = former;
  }

  private static ConnectionInfo given(@Nullable ConnectionInfo database, String side) {
    if (database == null) {
      throw new CommandException(
          "Give the "
              + side
              + "'s URL with --"
              + side
              + ", or in LOCKSTEP_"
              + side.toUpperCase(Locale.ROOT)
              + ".");
    }
    return database;
  }

  /** Checks that source and target are reachable and distinct, and returns their ids. */
  List<String> requireDistinct() throws SQLException {
    List<String> ids = List.of(identify(source(), "source"), identify(target(), "target"));
    if (ids.get(0).equals(ids.get(1)) && areOneDatabase()) {
      throw new CommandException(
          "The source and the target are the same database. Name another target.");
    }
    return ids;
  }

  /** Whether both URLs share advisory locks, and so lead to one database and not to a clone. */
  boolean areOneDatabase() throws SQLException {
    long key = ThreadLocalRandom.current().nextLong();
    try (Connection holder = source().connect()) {
      holder.setAutoCommit(false);
      Sql.texts(holder, "SELECT pg_advisory_xact_lock(?)", key);
      return target().query("SELECT pg_try_advisory_xact_lock(?)", key).contains("f");
    }
  }

  /** The system identifier and database name, which do not depend on the address used. */
  private static String identify(ConnectionInfo database, String side) {
    try {
      return database
          .query("SELECT system_identifier || '/' || current_database() FROM pg_control_system()")
          .get(0);
    } catch (SQLException e) {
      throw new CommandException(
          "Cannot use the "
              + side
              + ", "
              + database
              + ": "
              + e.getMessage()
              + "\nCheck --"
              + side
              + ", and PGPASSWORD or .pgpass.",
          e);
    }
  }
}
