package io.lockstep.cli.check;

import io.lockstep.cli.deploy.ReplicatedTables;
import io.lockstep.embedded.ConnectorSpec;
import io.lockstep.postgres.catalog.PublishableTable;
import io.lockstep.postgres.definition.SinkRole;
import io.lockstep.postgres.jdbc.Sql;
import io.lockstep.sink.LockstepSinkConnector;
import io.lockstep.sink.config.SinkConfigValidator;
import io.lockstep.source.LockstepSourceConnector;
import java.sql.Connection;
import java.sql.SQLException;
import java.util.ArrayList;
import java.util.List;
import java.util.stream.Stream;
import org.apache.kafka.common.config.Config;

/** Checks both servers with the connectors' own validation, and for risks that it allows. */
public final class ServerFindings {
  private ServerFindings() {}

  public static List<Finding> ofConnectors(ConnectorSpec source, ConnectorSpec sink) {
    return Stream.concat(
            problems(
                "source",
                new LockstepSourceConnector()
                    .validate(source.with("name", source.name()).config())),
            problems(
                "target",
                new LockstepSinkConnector().validate(sink.with("name", sink.name()).config())))
        .toList();
  }

  private static Stream<Finding> problems(String where, Config config) {
    return SinkConfigValidator.problems(config.configValues()).stream()
        .map(problem -> Finding.problem(where, problem, ""));
  }

  /** For a new stream: reports a slot that already exists, unless snapshot.mode is no_data. */
  public static List<Finding> ofSlot(Connection source, ReplicatedTables replicated)
      throws SQLException {
    return replicated.sourceConfig.loadsRows()
            && Sql.anyTrue(
                source,
                "SELECT true FROM pg_replication_slots WHERE slot_name = ?",
                replicated.sourceConfig.slot())
        ? List.of(
            Finding.problem(
                "source",
                "Slot "
                    + replicated.sourceConfig.slot()
                    + " exists, and a connector leaves a slot alone that it did not make."
                    + " Set another slot.name, set snapshot.mode=no_data to take it over, or drop it.",
                ""))
        : List.of();
  }

  /**
   * For schema.evolution=full, under which the source's users choose code that the sink's role
   * runs.
   */
  public static List<Finding> ofSinkRole(Connection target) throws SQLException {
    return SinkRole.read(target, null).superuser()
        ? List.of(
            Finding.warning(
                "target",
                "The sink's role is a superuser. Whoever can create a function and a constraint on the source can run code as that role on the target. Use a role that only owns the target database.",
                ""))
        : List.of();
  }

  public static List<Finding> ofServers(
      Connection source, Connection target, ReplicatedTables replicated, boolean started)
      throws SQLException {
    List<Finding> findings = new ArrayList<>();
    if (Sql.anyTrue(source, "SELECT current_setting('max_slot_wal_keep_size') = '-1'")) {
      findings.add(
          Finding.warning(
              "source",
              "Nothing limits the WAL that a slot keeps while its connector is down, so it can fill the disk. Choose a limit that the disk can hold."
                  + Finding.MANAGED,
              "ALTER SYSTEM SET max_slot_wal_keep_size = '50GB'; SELECT pg_reload_conf()"));
    }

    PublishableTable.all(source).stream()
        .filter(replicated.sourceConfig.tables()::leavesToPostgis)
        .findAny()
        .ifPresent(
            table ->
                findings.add(
                    Finding.warning(
                        "source",
                        "Table "
                            + table.name()
                            + " is PostGIS's, and is not replicated: the extension fills it on the target. Copy any rows that were added to it.",
                        "")));
    if (!started
        && Sql.anyTrue(
            target,
            "SELECT current_setting('max_connections')::int - current_setting('superuser_reserved_connections')::int - count(*) < ?"
                + " FROM pg_stat_activity WHERE datid IS NOT NULL",
            replicated.sinkConfig.workers())) {
      findings.add(
          Finding.problem(
              "target",
              "There are not "
                  + (replicated.sinkConfig.workers() + 1)
                  + " free connections. Lower apply.workers, or raise max_connections and restart the server.",
              ""));
    }
    return findings;
  }
}
