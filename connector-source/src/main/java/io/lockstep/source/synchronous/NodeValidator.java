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
import java.util.stream.Stream;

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
    // A running node shows these in lockstep.status, and goes on by itself once they are mended.
    List<String> tables = node == null ? tables(config, connection).all() : List.of();
    if (!tables.isEmpty()) {
      problems.put("table.exclude.list", String.join("\n", tables));
    }
    return problems;
  }

  /**
   * What is wrong with the captured tables, each with its remedy.
   *
   * @param obstacles what could make the nodes differ
   * @param unowned the tables that can get no triggers. They do not stop a running node, since any
   *     role may be able to create one.
   */
  record TableProblems(List<String> obstacles, List<String> unowned) {
    List<String> all() {
      return Stream.concat(obstacles.stream(), unowned.stream()).toList();
    }
  }

  /**
   * Reads the catalog in one snapshot, so that a table which is created meanwhile does not seem to
   * be left out.
   */
  static TableProblems tables(SourceConfig config, Connection connection) throws SQLException {
    Sql.execute(connection, "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY");
    List<PublishableTable> tables = config.tables().capturedTables(connection);
    List<String> obstacles =
        new ArrayList<>(
            Sql.texts(
                connection,
                OBSTACLES,
                (Object)
                    tables.stream()
                        .filter(PublishableTable::owned)
                        .mapToLong(PublishableTable::oid)
                        .toArray()));
    Set<QualifiedName> targets =
        SchemaMigrator.has(connection, "tables")
            ? Set.copyOf(
                Sql.query(
                    connection,
                    "SELECT target_schema, target_table FROM lockstep.tables",
                    Sql::name))
            : Set.of();
    Sql.execute(connection, "COMMIT");
    List<String> unowned = new ArrayList<>();
    for (PublishableTable table : tables) {
      if (!table.owned()) {
        unowned.add(
            "Table %s cannot be replicated, since the role does not own it. Make the role a member of its owner, or leave it out with table.exclude.list."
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
    return new TableProblems(
        obstacles.stream().limit(MOST_OBSTACLES).toList(),
        unowned.stream().limit(MOST_OBSTACLES).toList());
  }
}
