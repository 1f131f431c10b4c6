package io.lockstep.sink;

import static java.util.Objects.requireNonNull;

import io.lockstep.postgres.catalog.CatalogReader;
import io.lockstep.postgres.jdbc.Sessions;
import io.lockstep.postgres.jdbc.Sql;
import io.lockstep.postgres.jdbc.SqlErrors;
import io.lockstep.postgres.state.ObjectStore;
import io.lockstep.postgres.state.SchemaMigrator;
import io.lockstep.postgres.state.StreamStateException;
import io.lockstep.protocol.QualifiedName;
import io.lockstep.sink.config.SinkConfig;
import io.lockstep.sink.config.SinkConfigDef;
import io.lockstep.sink.target.TargetConnections;
import java.sql.Connection;
import java.sql.SQLException;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.function.BiConsumer;

/** Connects to the target, and finds what would stop the sink there. Changes nothing. */
final class TargetServerValidator {

  private TargetServerValidator() {}

  /** Hands each problem to {@code problems}, with the key of the setting that fixes it. */
  static void check(SinkConfig config, String userKey, BiConsumer<String, String> problems) {
    try (TargetConnections connections = new TargetConnections(config);
        Connection connection = connections.control()) {
      if (Sql.majorVersion(connection) < Sessions.OLDEST_VERSION) {
        problems.accept(
            SinkConfigDef.URL,
            "Lockstep needs PostgreSQL %s or later. Upgrade the target."
                .formatted(Sessions.OLDEST_VERSION));
      } else if (Sql.anyTrue(connection, "SELECT pg_is_in_recovery()")) {
        problems.accept(
            SinkConfigDef.URL, "The target is a standby, which takes no writes. Name its primary.");
      } else {
        checkRole(connection, config).forEach(problem -> problems.accept(userKey, problem));
        checkAdditive(connection, config)
            .forEach(problem -> problems.accept(SinkConfigDef.ADDITIVE, problem));
      }
    } catch (SQLException e) {
      String cause = "Cannot use the target: " + SqlErrors.describe(e) + ". ";
      switch (SqlErrors.culprit(e)) {
        case PASSWORD ->
            problems.accept(
                SinkConfigDef.PASSWORD, cause + "Check connection.password and " + userKey + ".");
        case ROLE ->
            problems.accept(
                userKey,
                cause + "Check that the role exists, may log in, and is let in by pg_hba.conf.");
        case DATABASE ->
            problems.accept(
                SinkConfigDef.URL, cause + "Create the database, or name one that exists.");
        case ADDRESS ->
            problems.accept(
                SinkConfigDef.URL,
                cause + "Check the host and the port, and that the worker can reach them.");
      }
    } catch (StreamStateException e) {
      problems.accept(SinkConfigDef.URL, requireNonNull(e.getMessage()));
    }
  }

  /**
   * Checks that the additive columns exist. A misspelt one would silently lose concurrent changes.
   */
  private static List<String> checkAdditive(Connection connection, SinkConfig config)
      throws SQLException {
    List<String> problems = new ArrayList<>();
    for (Map.Entry<QualifiedName, Set<String>> table : config.additive().entrySet()) {
      QualifiedName target = config.router().target(table.getKey());
      for (String column : table.getValue()) {
        if (!Sql.anyTrue(
            connection,
            "SELECT true FROM pg_attribute JOIN pg_class c ON c.oid = attrelid JOIN pg_namespace n ON n.oid = relnamespace WHERE (nspname, relname, attname) = (?, ?, ?)",
            target.schema(),
            target.name(),
            column)) {
          problems.add(
              "This node has no column %s in table %s. Spell it as the catalog does, or create it first."
                  .formatted(QualifiedName.quote(column), target));
        }
      }
    }
    return problems;
  }

  private static List<String> checkRole(Connection connection, SinkConfig config)
      throws SQLException {
    String role = Sql.role(connection);
    if (!CatalogReader.hasSchema(connection, "lockstep")) {
      if (!Sql.anyTrue(connection, "SELECT has_database_privilege(current_database(), 'CREATE')")) {
        return List.of(
            "The role cannot create the schema in which the sink keeps its progress. Run CREATE SCHEMA lockstep AUTHORIZATION %s."
                .formatted(role));
      }
    } else if (!Sql.anyTrue(
        connection,
        "SELECT has_schema_privilege('lockstep', 'USAGE') AND has_schema_privilege('lockstep', 'CREATE')")) {
      return List.of(
          "The role cannot use the schema in which the sink keeps its progress. Run GRANT "
              + Sql.text(
                  connection,
                  "SELECT nspowner::regrole FROM pg_namespace WHERE nspname = 'lockstep'")
              + " TO "
              + role
              + ".");
    }
    SchemaMigrator.installed(connection);
    if (config.followsSchemaEvents()
        && !(SchemaMigrator.has(connection, "objects")
            && Sql.anyTrue(connection, "SELECT true FROM lockstep.objects LIMIT 1"))) {
      Optional<String> table = ObjectStore.anyTable(connection);
      if (table.isPresent()) {
        return List.of(
            "schema.evolution=full starts only on an empty database, and the target has table %s. Run lockstep adopt, or use basic."
                .formatted(table.get()));
      }
    }
    if (config.commitsSynchronously()
        && !Sql.anyTrue(connection, "SELECT pg_has_role('pg_signal_backend', 'USAGE')")) {
      return List.of(
          "The role cannot end a session that blocks a peer's commit. Run GRANT pg_signal_backend TO %s."
              .formatted(role));
    }
    if (TargetConnections.becomeReplica(connection)) {
      return List.of();
    }
    if (config.followsSchemaEvents()) {
      return List.of(
          "The role may not set session_replication_role, so the foreign keys and triggers that schema.evolution=full creates would act a second time. %s."
              .formatted(TargetConnections.replicaRemedy(connection)));
    }
    if (config.latestWins() || config.commitsSynchronously()) {
      return List.of(
          "The role may not set session_replication_role, so this node's triggers would take a peer's writes for its own. %s."
              .formatted(TargetConnections.replicaRemedy(connection)));
    }
    List<String> guarded =
        Sql.texts(
            connection,
            "SELECT DISTINCT tgrelid::regclass::text FROM pg_trigger WHERE tgenabled = 'O' AND tgfoid <> 'unique_key_recheck'::regproc"
                + " AND has_table_privilege(tgrelid, 'INSERT') ORDER BY 1 LIMIT 10");
    return guarded.isEmpty()
        ? List.of()
        : List.of(
            "The role may not set session_replication_role, so the foreign keys and triggers of %s would act a second time. %s."
                .formatted(
                    String.join(", ", guarded), TargetConnections.replicaRemedy(connection)));
  }
}
