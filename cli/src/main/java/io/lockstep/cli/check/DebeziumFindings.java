package io.lockstep.cli.check;

import io.lockstep.cli.deploy.ReplicatedTables;
import io.lockstep.postgres.catalog.ColumnDefinition;
import io.lockstep.postgres.catalog.PublishableTable;
import io.lockstep.postgres.jdbc.Sql;
import io.lockstep.sink.config.DebeziumLosses;
import java.sql.Connection;
import java.sql.SQLException;
import java.util.ArrayList;
import java.util.List;

/** Finds the data that a stock Debezium source would lose, which makes the sink refuse it. */
public final class DebeziumFindings {
  private DebeziumFindings() {}

  public static List<Finding> of(Connection source, ReplicatedTables replicated)
      throws SQLException {
    DebeziumLosses losses = new DebeziumLosses(replicated.sinkConfig.debezium());
    List<String> lost =
        new ArrayList<>(losses.ofStream().map(loss -> "in every table, " + loss).stream().toList());
    for (PublishableTable table : replicated.tables(source)) {
      List<String> defaulted =
          Sql.texts(
              source,
              "SELECT attname FROM pg_attribute WHERE attrelid = ?::oid AND atthasdef AND NOT attnotnull AND attgenerated = ''",
              table.oid());
      for (ColumnDefinition column : replicated.columns(source, table)) {
        losses
            .ofColumn(column.name(), column.base(), defaulted.contains(column.name()))
            .ifPresent(loss -> lost.add("table " + table.name() + ", " + loss));
      }
    }
    return lost.stream()
        .map(
            loss ->
                Finding.problem(
                    "source",
                    "Stock Debezium is not exact: "
                        + loss
                        + ". Change that, or pass --sink-set debezium.losses=accept.",
                    ""))
        .toList();
  }
}
