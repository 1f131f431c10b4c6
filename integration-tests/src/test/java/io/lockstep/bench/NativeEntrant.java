package io.lockstep.bench;

import io.lockstep.embedded.Database;
import io.lockstep.rig.Link;
import java.sql.Connection;
import java.sql.SQLException;

/** A subscription with PostgreSQL's defaults. */
final class NativeEntrant implements Entrant {
  static final String LABEL = "native";

  @Override
  public String label() {
    return LABEL;
  }

  @Override
  public void prepare(Link link, Workload workload) throws SQLException {
    link.target.execute(workload.seed());
    subscribe(link, "copy_data = false, enabled = false");
  }

  static void subscribe(Link link, String options) throws SQLException {
    Database source = link.source;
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
  public void drain(Link link, Workload workload, Stopwatch stopwatch) throws Exception {
    try (Connection target = link.target.connect()) {
      stopwatch.time(
          "whole",
          () -> link.target.execute("ALTER SUBSCRIPTION " + link.name + " ENABLE"),
          () -> Entrant.hasFinished(target));
    }
  }

  @Override
  public void launch(Link link) throws SQLException {
    subscribe(link, "copy_data = true");
  }

  @Override
  public void retire(Link link) throws SQLException {
    link.target.execute("DROP SUBSCRIPTION " + link.name);
  }
}
