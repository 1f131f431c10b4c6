package io.lockstep.cli.check;

import io.lockstep.cli.stream.Scope;
import io.lockstep.sink.database.Sql;
import io.lockstep.sink.stock.StockLosses;
import io.lockstep.sink.table.TargetColumn;
import io.lockstep.source.postgres.Candidate;
import java.sql.Connection;
import java.sql.SQLException;
import java.util.ArrayList;
import java.util.List;

/** What a running stock Debezium would lose, for which the sink would refuse its topics. */
public final class StockFindings {
  private StockFindings() {}

  public static List<Finding> of(Connection source, Scope scope) throws SQLException {
    StockLosses losses = new StockLosses(scope.apply.stock());
    List<String> lost =
        new ArrayList<>(losses.ofStream().map(loss -> "in every table, " + loss).stream().toList());
    for (Candidate table : scope.tables(source)) {
      List<String> defaulted =
          Sql.texts(
              source,
              "SELECT attname FROM pg_attribute WHERE attrelid = ?::oid AND atthasdef AND NOT attnotnull AND attgenerated = ''",
              table.oid());
      for (TargetColumn column : scope.columns(source, table)) {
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
