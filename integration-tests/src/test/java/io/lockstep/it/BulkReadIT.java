package io.lockstep.it;

import static org.assertj.core.api.Assertions.assertThat;

import io.lockstep.embedded.Disk;
import io.lockstep.embedded.EmbeddedPostgres;
import io.lockstep.postgres.jdbc.Sql;
import io.lockstep.rig.Cluster;
import io.lockstep.rig.TestStream;
import java.sql.Connection;
import java.util.List;
import java.util.Map;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/**
 * A backlog is read with queries on a temporary copy of the slot, and streaming goes on from where
 * they end.
 */
class BulkReadIT {
  private static final String BACKLOG =
      """
      DO $$ BEGIN FOR i IN 1..1500 LOOP
        INSERT INTO log VALUES (i, repeat('é', i % 50));
        UPDATE counter SET n = n + 1 WHERE id = 1;
        IF i = 700 THEN ALTER TABLE log ADD later int DEFAULT 1; END IF;
        IF i = 900 THEN PERFORM pg_logical_emit_message(true, 'other', repeat('x', 2200000)); END IF;
        COMMIT;
      END LOOP; END $$""";

  private static TestStream stopped(EmbeddedPostgres server, String format) throws Exception {
    TestStream link =
        Cluster.shared()
            .link(server)
            .withSource("streaming", null)
            .withSource("topic.format", format)
            .withSource("bulk.read.min.bytes", "100000");
    link.source.execute(
        "CREATE TABLE log (n int, v text); CREATE TABLE counter (id int PRIMARY KEY, n int); INSERT INTO counter VALUES (1, 0)");
    link.start().stop(link.capture);
    return link;
  }

  private static boolean readInBulk(TestStream link) {
    return Disk.read(Cluster.shared().worker().log())
        .contains(
            "Read the backlog of slot " + link.capture.config().get("slot.name") + " in bulk");
  }

  private static void drain(TestStream link) throws Exception {
    link.connect.resume(link.capture.name());
    link.catchUp();
    link.source.execute("INSERT INTO log VALUES (0, 'streamed')");
    link.assertEqualOnceCaughtUp();
  }

  @ParameterizedTest
  @CsvSource({"'',packed", "14,keyed"})
  void everyTransactionArrivesOnceAndTheCopyOfTheSlotGoes(String version, String format)
      throws Exception {
    try (EmbeddedPostgres server = Cluster.shared().ownServer(version, Map.of());
        TestStream link = stopped(server, format);
        Connection open = link.source.connect()) {
      // This transaction spans every piece.
      Sql.execute(open, "BEGIN; INSERT INTO counter VALUES (2, 0)");
      link.source.execute(BACKLOG);
      Sql.execute(open, "COMMIT");
      drain(link);
      assertThat(readInBulk(link)).isTrue();
      link.await()
          .until(
              () ->
                  link.source
                      .query("SELECT temporary FROM pg_replication_slots")
                      .equals(List.of("f")));
    }
  }

  /** The first leaves the server its last free slot. In the second the query fails. */
  @ParameterizedTest
  @CsvSource({"2,-1", "10,1MB"})
  void whatCannotBeReadInBulkIsStreamed(String slots, String tempFileLimit) throws Exception {
    try (EmbeddedPostgres server =
            Cluster.shared()
                .ownServer(
                    "",
                    Map.of(
                        "max_replication_slots",
                        slots,
                        "work_mem",
                        "64kB",
                        "temp_file_limit",
                        tempFileLimit));
        TestStream link = stopped(server, "packed")) {

      link.source.execute("INSERT INTO log VALUES (0, repeat('x', 2000000))");
      link.source.execute(BACKLOG);
      drain(link);
      assertThat(readInBulk(link)).isFalse();
    }
  }
}
