package io.lockstep.it;

import static org.assertj.core.api.Assertions.assertThat;

import io.lockstep.postgres.jdbc.ConnectionInfo;
import io.lockstep.postgres.jdbc.Sql;
import io.lockstep.postgres.trigger.SchemaTriggers;
import io.lockstep.rig.Cluster;
import java.sql.Connection;
import java.sql.SQLException;
import org.junit.jupiter.api.Test;

/** What the event triggers cost the application. {@code -Dtables=5000} makes the schema larger. */
class SchemaTriggersIT {
  private static final String PAGES =
      "SELECT sum(pg_stat_get_xact_blocks_fetched(oid)) FROM pg_class WHERE oid < 16384";

  @Test
  void aMigrationReadsNoMorePagesInALargeSchema() throws Exception {
    ConnectionInfo database = Cluster.shared().newDatabase();
    try (Connection connection = database.open()) {
      Sql.execute(connection, "CREATE PUBLICATION lockstep");
      new SchemaTriggers(connection, "slot").install("lockstep", true);
    }
    long amongFew = pagesOfAMigration(database);
    database.execute(
        """
        DO $$ BEGIN SET lockstep.capturing = on; FOR n IN 1..%s LOOP
          EXECUTE format('CREATE TABLE t%%s (id int PRIMARY KEY, a int DEFAULT 0)', n); COMMIT;
        END LOOP; END $$"""
            .formatted(Integer.getInteger("tables", 500)));
    database.execute("ANALYZE");
    assertThat(pagesOfAMigration(database)).isPositive().isLessThan(amongFew * 3 / 2);
    assertThat(
            database.query(
                "SELECT entry FROM lockstep.schema_log WHERE entry ->> 'tag' = 'CREATE INDEX'"))
        .hasSize(6)
        .allMatch(entry -> entry.contains("CREATE INDEX fresh_a_idx"));
  }

  /** Counts the third run, since the first ones plan the triggers' queries. */
  private static long pagesOfAMigration(ConnectionInfo database) throws SQLException {
    long pages = 0;
    try (Connection connection = database.connect()) {
      for (int run = 0; run < 3; run++) {
        Sql.execute(connection, "BEGIN");
        pages = -Sql.number(connection, PAGES);
        Sql.execute(
            connection,
            "CREATE TABLE fresh (id serial PRIMARY KEY, a text); ALTER TABLE fresh ADD b int DEFAULT 1; ALTER TABLE fresh RENAME b TO c; CREATE INDEX ON fresh (a); DROP TABLE fresh");
        pages += Sql.number(connection, PAGES);
        Sql.execute(connection, "COMMIT");
      }
    }
    return pages;
  }
}
