package io.lockstep.it;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;

import io.lockstep.rig.Cluster;
import io.lockstep.rig.TestStream;
import io.lockstep.rig.Topics;
import java.sql.SQLException;
import java.util.ArrayList;
import java.util.List;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/** What an update writes on the target, beyond ending equal. */
class UpdatesIT {
  @Test
  void aReplicaTriggerSeesEveryChangeInSourceOrder() throws Exception {
    try (TestStream link =
        Cluster.shared().link().onBoth("CREATE TABLE t (id int PRIMARY KEY, v int)")) {
      link.target.execute(
          """
          CREATE TABLE seen (n serial, what text);
          CREATE FUNCTION note() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN INSERT INTO public.seen (what) VALUES (concat(TG_OP, NEW)); RETURN NULL; END $$;
          CREATE TRIGGER note AFTER INSERT OR UPDATE OR DELETE ON t FOR EACH ROW EXECUTE FUNCTION note();
          ALTER TABLE t ENABLE REPLICA TRIGGER note
          """);
      link.start()
          .source
          .execute(
              "INSERT INTO t VALUES (1, 0); UPDATE t SET v = 1; UPDATE t SET v = 2; DELETE FROM t");
      link.catchUp();
      assertThat(link.target.query("SELECT what FROM seen ORDER BY n"))
          .containsExactly("INSERT(1,0)", "UPDATE(1,1)", "UPDATE(1,2)", "DELETE");
    }
  }

  @ParameterizedTest
  @CsvSource({"all,keyed", "changed,keyed", "changed,packed"})
  void anUnchangedLargeValueIsNotWrittenAgain(String columns, String format) throws Exception {
    String schema =
        "CREATE TABLE %1$s (id int %2$s, n int, note text, big text); ALTER TABLE %1$s REPLICA IDENTITY FULL, ALTER big SET STORAGE EXTERNAL";
    try (TestStream link =
            Cluster.shared()
                .link()
                .onBoth(schema.formatted("keyed", "PRIMARY KEY"))
                .onBoth(schema.formatted("keyless", ""))
                .withSource("update.columns", columns)
                .withSource("topic.format", format);
        Topics topics = new Topics(Cluster.shared())) {
      link.source.execute(
          "INSERT INTO keyed SELECT id, 0, 'note', repeat('x', 9000) FROM generate_series(1, 3) id; INSERT INTO keyless TABLE keyed");
      link.start();
      List<String> chunks = toastedValues(link);
      link.source.execute(
          "UPDATE keyed SET n = 1; UPDATE keyless SET n = 1; UPDATE keyed SET note = NULL WHERE id = 2; UPDATE keyless SET note = NULL WHERE id = 2");
      link.assertEqualOnceCaughtUp();
      assertThat(toastedValues(link)).hasSize(6).isEqualTo(chunks);
      if (format.equals("keyed")) {
        assertThat(
                topics.read(link.name + ".public.keyed").stream()
                    .map(record -> new String(record.value(), UTF_8))
                    .filter(value -> value.contains("\"op\":\"u\"")))
            .hasSize(4)
            .allMatch(value -> value.contains("xxx") == columns.equals("all"));
      }

      link.source.execute(
          "UPDATE keyed SET id = 9, n = 2 WHERE id = 1; UPDATE keyed SET big = 'small' WHERE id = 9; DELETE FROM keyed WHERE id = 3");
      link.assertEqualOnceCaughtUp();
    }
  }

  private static List<String> toastedValues(TestStream link) throws SQLException {
    List<String> ids = new ArrayList<>();
    for (String toast :
        link.target.query(
            "SELECT reltoastrelid::regclass FROM pg_class WHERE relname IN ('keyed', 'keyless') ORDER BY relname")) {
      ids.addAll(link.target.query("SELECT DISTINCT chunk_id FROM " + toast + " ORDER BY 1"));
    }
    return ids;
  }
}
