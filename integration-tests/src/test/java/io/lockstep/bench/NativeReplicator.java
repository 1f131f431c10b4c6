package io.lockstep.bench;

import io.lockstep.postgres.jdbc.ConnectionInfo;
import io.lockstep.postgres.jdbc.Sql;
import io.lockstep.rig.TestStream;
import java.sql.Connection;
import java.sql.SQLException;
import java.util.concurrent.Callable;

/** A subscription with PostgreSQL's defaults. */
final class NativeReplicator implements Replicator {
  static final String LABEL = "native";

  @Override
  public String label() {
    return LABEL;
  }

  @Override
  public void prepare(TestStream link, Workload workload) throws SQLException {
    link.target.execute(workload.seed());
    subscribe(link, "copy_data = false, enabled = false");
  }

  static void subscribe(TestStream link, String options) throws SQLException {
    ConnectionInfo source = link.source;
    source.execute("CREATE PUBLICATION " + link.name + " FOR ALL TABLES");
    link.target.execute(
        "CREATE SUBSCRIPTION %1$s CONNECTION 'host=%2$s port=%3$d dbname=%4$s user=%5$s password=%6$s' PUBLICATION %1$s WITH (%7$s)"
            .formatted(
                link.name,
                source.host(),
                source.port(),
                source.name(),
                source.user(),
                source.password(),
                options));
  }

  @Override
  public void drain(TestStream link, Workload workload, Stopwatch stopwatch) throws Exception {
    try (Connection target = link.target.connect()) {
      stopwatch.time(
          "whole",
          () -> link.target.execute("ALTER SUBSCRIPTION " + link.name + " ENABLE"),
          () -> Replicator.hasFinished(target));
    }
  }

  @Override
  public void launch(TestStream link) throws SQLException {
    subscribe(link, "copy_data = true");
  }

  @Override
  public boolean hasLoaded(TestStream link, Connection target, Callable<Boolean> hasLastRows)
      throws SQLException {
    return Sql.anyTrue(
        target, "SELECT bool_and(srsubstate IN ('s', 'r')) FROM pg_subscription_rel");
  }

  @Override
  public void retire(TestStream link) throws SQLException {
    link.target.execute("DROP SUBSCRIPTION " + link.name);
  }
}
