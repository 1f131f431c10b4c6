package io.lockstep.source;

import static java.util.Objects.requireNonNull;

import io.lockstep.postgres.catalog.PublishableTable;
import io.lockstep.postgres.jdbc.Sessions;
import io.lockstep.postgres.jdbc.Sql;
import io.lockstep.postgres.jdbc.SqlErrors;
import io.lockstep.postgres.state.StreamStateException;
import io.lockstep.protocol.QualifiedName;
import io.lockstep.source.catalog.SourcePublication;
import io.lockstep.source.config.SourceConfig;
import io.lockstep.source.config.ValidationResult;
import io.lockstep.source.synchronous.NodeValidator;
import io.lockstep.source.wal.ReplicationSlot;
import java.sql.Connection;
import java.sql.SQLException;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.stream.Collectors;
import org.apache.kafka.connect.errors.ConnectException;

/** Connects to the source, and finds what would stop the connector there. Changes nothing. */
final class SourceServerValidator {
  private static final String USER = "database.user";

  private SourceServerValidator() {}

  static void check(SourceConfig config, ValidationResult problems) {
    Sessions sessions = config.sessions();
    try (Connection connection = sessions.open()) {
      if (Sql.majorVersion(connection) < Sessions.OLDEST_VERSION) {
        problems.add(
            "database.hostname",
            "Lockstep needs PostgreSQL %s or later. Upgrade the source."
                .formatted(Sessions.OLDEST_VERSION));
        return;
      }
      String role = Sql.role(connection);
      checkReplication(sessions, connection, role, problems);
      checkSlot(config, connection, problems);
      if (config.commitsSynchronously()) {
        if (problems.isEmpty()) {
          NodeValidator.problems(config, connection).forEach(problems::add);
        }
        return;
      }
      if (config.capturesSchema()) {
        config
            .captureObstacle(connection)
            .ifPresent(
                obstacle ->
                    problems.add(
                        SourceConfig.CAPTURE,
                        "The schema cannot be captured: "
                            + obstacle
                            + ". Or remove this setting, and use schema.evolution=basic."));
      }
      checkTables(config, connection, role, problems);
    } catch (SQLException e) {
      connectionProblem(e, problems);
    } catch (ConnectException | StreamStateException e) {
      problems.add("database.hostname", requireNonNull(e.getMessage()));
    }
  }

  private static void connectionProblem(SQLException e, ValidationResult problems) {
    String cause = "Cannot use the source: " + e.getMessage();
    switch (SqlErrors.culprit(e)) {
      case PASSWORD ->
          problems.add("database.password", cause + " Check database.password and database.user.");
      case ROLE ->
          problems.add(
              USER,
              cause + " Check that the role exists, may log in, and is let in by pg_hba.conf.");
      case DATABASE -> problems.add("database.dbname", cause + " Name a database that exists.");
      case ADDRESS ->
          problems.add(
              "database.hostname",
              cause
                  + " Check database.hostname and database.port, and that the worker can reach them.");
    }
  }

  private static void checkReplication(
      Sessions sessions, Connection connection, String role, ValidationResult problems)
      throws SQLException {
    String level = Sql.text(connection, "SHOW wal_level");
    if (!level.equals("logical")) {
      problems.add(
          "database.hostname",
          "The source has wal_level=%s. Run ALTER SYSTEM SET wal_level = logical, and restart the server. A managed service has its own setting for that: rds.logical_replication on RDS and Aurora, cloudsql.logical_decoding on Cloud SQL, wal_level on Azure."
              .formatted(level));
      return;
    }
    try {
      sessions.openReplication().close();
    } catch (SQLException e) {
      problems.add(
          USER,
          "Cannot open a replication connection: %s. If the role lacks the right, run ALTER ROLE %s REPLICATION (on RDS, GRANT rds_replication TO %s)."
              .formatted(e.getMessage(), role, role));
    }
  }

  private static void checkSlot(
      SourceConfig config, Connection connection, ValidationResult problems) throws SQLException {
    try {
      ReplicationSlot slot = new ReplicationSlot(config, connection);
      if (!slot.exists() && slot.free() == 0) {
        problems.add(
            "slot.name",
            "The source has no free replication slot. Drop an unused one, or raise max_replication_slots.");
      }
    } catch (ConnectException e) {
      problems.add("slot.name", requireNonNull(e.getMessage()));
    }
  }

  private static void checkTables(
      SourceConfig config, Connection connection, String role, ValidationResult problems)
      throws SQLException {
    SourcePublication publication = new SourcePublication(config, connection);
    List<PublishableTable> tables = config.tables().capturedTables(connection);
    List<String> unreadable =
        tables.stream()
            .filter(table -> !table.readable() && !table.rowSecurity())
            .map(table -> table.name().sql())
            .toList();
    if (!unreadable.isEmpty() && config.loadsRows()) {
      problems.add(
          USER,
          "The role cannot read every captured table. Run GRANT SELECT ON %s TO %s (and GRANT USAGE on their schemas), or leave them out with table.exclude.list."
              .formatted(String.join(", ", unreadable), role));
    }
    List<QualifiedName> guarded =
        tables.stream().filter(PublishableTable::rowSecurity).map(PublishableTable::name).toList();
    if (!guarded.isEmpty() && config.loadsRows()) {
      problems.add(
          USER,
          "Row security would hide rows of %s from a load. Run ALTER ROLE %s BYPASSRLS, or leave them out with table.exclude.list."
              .formatted(guarded, role));
    }
    if (!config.columns().isEmpty()) {
      checkMasks(config, connection, tables, problems);
    }

    publication.problem(role).ifPresent(problem -> problems.add("publication.name", problem));
  }

  private static void checkMasks(
      SourceConfig config,
      Connection connection,
      List<PublishableTable> tables,
      ValidationResult problems)
      throws SQLException {
    Map<Long, PublishableTable> byOid =
        tables.stream().collect(Collectors.toMap(PublishableTable::oid, table -> table));
    Sql.query(
            connection,
            "SELECT attrelid, attname FROM pg_attribute JOIN pg_type t ON t.oid = atttypid WHERE attrelid = ANY (?::oid[]) AND attnum > 0 AND typcategory <> 'S' AND attgenerated = ''",
            row ->
                config
                    .columns()
                    .unmaskable(
                        requireNonNull(byOid.get(row.getLong(1))).nameAndAncestors(),
                        row.getString(2)),
            (Object) tables.stream().mapToLong(PublishableTable::oid).toArray())
        .stream()
        .flatMap(Optional::stream)
        .limit(10)
        .forEach(problem -> problems.add("column.exclude.list", problem));
  }
}
