package io.lockstep.source.synchronous;

import io.lockstep.postgres.catalog.Publication;
import io.lockstep.postgres.catalog.PublishableTable;
import io.lockstep.postgres.jdbc.Sql;
import io.lockstep.postgres.jdbc.SqlFile;
import io.lockstep.postgres.state.SchemaMigrator;
import io.lockstep.postgres.synchronous.NodeIdentity;
import io.lockstep.postgres.synchronous.NodeSchema;
import io.lockstep.protocol.QualifiedName;
import io.lockstep.source.config.SourceConfig;
import io.lockstep.source.wal.ReplicationSlot;
import java.sql.Connection;
import java.sql.SQLException;
import java.util.ArrayList;
import java.util.Collections;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;

/** Finds what a synchronous node could not keep safe. Changes nothing. */
public final class NodeValidator {

  private static final int MOST_OBSTACLES = 20;
  private static final String OBSTACLES = SqlFile.read(NodeValidator.class, "obstacles.sql");

  private NodeValidator() {}

  /** Each problem, by the setting that it concerns. */
  public static Map<String, String> problems(SourceConfig config, Connection connection)
      throws SQLException {
    if (Sql.majorVersion(connection) < NodeSchema.OLDEST_VERSION) {
      return Map.of(
          SourceConfig.COMMIT_MODE,
          "A synchronous node needs PostgreSQL %s or later. Upgrade it."
              .formatted(NodeSchema.OLDEST_VERSION));
    } else if (Sql.anyTrue(connection, "SELECT pg_is_in_recovery()")) {
      return Map.of(
          "database.hostname",
          "A synchronous node takes writes, and this is a standby. Name its primary.");
    }
    Map<String, String> problems = new LinkedHashMap<>();
    if (Sql.number(connection, "SHOW max_prepared_transactions") > 0) {
      problems.put(
          SourceConfig.COMMIT_MODE,
          "A prepared transaction could roll back after the other nodes have committed it. Set max_prepared_transactions=0, and restart the server.");
    }
    if (!Sql.anyTrue(connection, "SELECT has_database_privilege(current_database(), 'CREATE')")) {
      problems.put(
          "database.user",
          "The role cannot create the node's schema and publication. Run GRANT CREATE ON DATABASE %s TO %s."
              .formatted(
                  Sql.text(connection, "SELECT quote_ident(current_database())"),
                  Sql.role(connection)));
    }
    NodeIdentity node = NodeIdentity.read(connection).orElse(null);
    if (node == null ? NodeIdentity.exists(connection) : !node.stream().equals(config.prefix())) {
      problems.put(
          "topic.prefix",
          node == null
              ? "This node's removal was interrupted. Run lockstep remove again."
              : "This database is a node of stream '%s'. Use that topic.prefix, or run lockstep remove first."
                  .formatted(node.stream()));
    }
    if (new ReplicationSlot(config, connection).exists()
        && (node == null || !node.slot().equals(config.slot()))) {
      problems.put(
          "slot.name",
          "Slot %s exists, and is not this node's. Set another slot.name."
              .formatted(config.slot()));
    }
    if (!Publication.members(connection, config.publication()).isEmpty()) {
      problems.put(
          "publication.name",
          "Publication %s has tables, and a synchronous node needs an empty one. Set another publication.name."
              .formatted(config.publication()));
    }
    List<String> obstacles = obstacles(connection, config.tables().capturedTables(connection));
    if (!obstacles.isEmpty()) {
      problems.put("table.exclude.list", String.join("\n", obstacles));
    }
    return problems;
  }

  /** What is wrong with the captured tables, each with its remedy. */
  static List<String> obstacles(Connection connection, List<PublishableTable> tables)
      throws SQLException {
    List<String> obstacles =
        new ArrayList<>(
            Sql.texts(
                connection,
                OBSTACLES,
                (Object) tables.stream().mapToLong(PublishableTable::oid).toArray()));
    Set<QualifiedName> targets =
        SchemaMigrator.has(connection, "tables")
            ? Set.copyOf(
                Sql.query(
                    connection,
                    "SELECT target_schema, target_table FROM lockstep.tables",
                    Sql::name))
            : Set.of();
    for (PublishableTable table : tables) {
      if (!table.owned()) {
        obstacles.add(
            "The role must own table %s, to give it triggers. Make it a member of the table's owner."
                .formatted(table.name()));
      } else if (table.rowSecurity()) {
        obstacles.add(
            "Row security would hide rows of %s from the sink. Run ALTER ROLE %s BYPASSRLS."
                .formatted(table.name(), Sql.role(connection)));
      } else if (!Collections.disjoint(targets, table.nameAndAncestors())) {
        obstacles.add(
            "Another stream's sink writes to table %s, and the peers would not get those rows. Take that down with lockstep remove."
                .formatted(table.name()));
      }
    }
    return obstacles.stream().limit(MOST_OBSTACLES).toList();
  }
}
