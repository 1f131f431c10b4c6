package io.lockstep.it;

import static org.assertj.core.api.Assertions.assertThat;

import io.lockstep.postgres.state.Progress;
import io.lockstep.rig.Cluster;
import io.lockstep.rig.TcpProxy;
import io.lockstep.rig.TestStream;
import java.sql.Connection;
import java.sql.SQLException;
import java.time.Duration;
import java.util.List;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/** An interrupted load goes on from the ranges that Kafka has, while the rows keep changing. */
class ResumedLoadIT {
  /** The first two have one row to a page. */
  static final String TABLES =
      """
    CREATE TABLE keyed (id int PRIMARY KEY, seat int UNIQUE, a text) WITH (fillfactor = 10);
    CREATE TABLE quiet (LIKE keyed) WITH (fillfactor = 10);
    CREATE TABLE keyless (n int, a text); ALTER TABLE keyless REPLICA IDENTITY FULL;
    CREATE TABLE emptied (id int PRIMARY KEY);
    CREATE TABLE pair (a text, b int, big text, PRIMARY KEY (a, b)); ALTER TABLE pair ALTER big SET STORAGE EXTERNAL""";

  private static final String ROWS =
      """
    INSERT INTO keyed SELECT id, id, repeat('a', 450) FROM generate_series(1, 3000) id; INSERT INTO quiet TABLE keyed;
    INSERT INTO keyless SELECT n % 10, 'same' FROM generate_series(1, 500) n; INSERT INTO emptied SELECT generate_series(1, 100);
    INSERT INTO pair SELECT 'k', b, repeat('x', 5000) FROM generate_series(1, 20) b""";

  /**
   * Changes rows in ranges that have been sent, and in others. Its argument makes each round
   * differ.
   */
  private static final String CHANGES =
      """
    UPDATE keyed SET a = 'changed' WHERE id %% 97 = %1$d; DELETE FROM keyed WHERE id %% 101 = %1$d; UPDATE keyed SET id = -id WHERE id %% 103 = %1$d;
    UPDATE keyed SET seat = NULL WHERE id = 50 + %1$d; UPDATE keyed SET seat = 50 + %1$d WHERE id = 2900 - %1$d; UPDATE keyed SET seat = 2900 - %1$d WHERE id = 50 + %1$d;
    INSERT INTO keyed VALUES (5000 + %1$d, NULL, 'new'); DELETE FROM keyed WHERE id = 4999 + %1$d; INSERT INTO keyed VALUES (101 + %1$d, NULL, 'again');
    DELETE FROM keyless WHERE ctid IN (SELECT ctid FROM keyless WHERE n = %1$d LIMIT 3); INSERT INTO keyless VALUES (0, 'same');
    TRUNCATE emptied; INSERT INTO emptied VALUES (%1$d); UPDATE pair SET a = 'moved' WHERE b = %1$d""";

  /** A link whose source is slow, so that its load lasts for many heartbeats. */
  static TestStream slow(TestStream link, TcpProxy proxy) throws SQLException {
    link.source.execute(TABLES + "; " + ROWS);
    return link.withSource("database.port", Integer.toString(proxy.database().port()))
        .withSource("heartbeat.interval.ms", "50")
        .withSource("snapshot.max.threads", "1");
  }

  private static void interruptPast(TestStream link, double share) throws SQLException {
    link.awaitProgress(progress -> progress.loadedShare() > share);
    link.stop(link.capture);
    try (Connection target = link.target.connect()) {
      assertThat(Progress.read(target, link.name).orElseThrow().loading()).isTrue();
    }
  }

  private static String generation(TestStream link) throws SQLException {
    return link.target.query("SELECT stream FROM lockstep.progress").get(0);
  }

  @ParameterizedTest
  @CsvSource({"keyed,basic", "packed,basic", "packed,full"})
  void rowsThatChangeAcrossTwoInterruptionsEndRight(String format, String evolution)
      throws Exception {
    try (TestStream link =
            evolution.equals("full")
                ? Cluster.shared().linkFromOwnServer().full()
                : Cluster.shared().link();
        TcpProxy proxy =
            new TcpProxy(link.source, Duration.ofMillis(format.equals("keyed") ? 4 : 16))) {
      if (evolution.equals("basic")) {
        link.target.execute(TABLES);
      }
      slow(link, proxy).withSource("topic.format", format).deploy();
      interruptPast(link, 0.3);
      String generation = generation(link);
      String firstRow = "SELECT xmin FROM keyed WHERE id = 9";
      List<String> written = link.target.query(firstRow);
      link.source.execute(CHANGES.formatted(1));
      link.connect.resume(link.capture.name());
      interruptPast(link, 0.6);
      link.source.execute(CHANGES.formatted(2));
      link.connect.resume(link.capture.name());
      link.awaitProgress(progress -> !progress.loading());
      link.source.execute(CHANGES.formatted(3));
      link.assertEqualOnceCaughtUp();
      assertThat(generation(link)).isEqualTo(generation);
      assertThat(link.target.query(firstRow)).hasSize(1).isEqualTo(written);
    }
  }

  @Test
  void aChangeOfTheSchemaStartsTheLoadAgain() throws Exception {
    try (TestStream link = Cluster.shared().link().packed();
        TcpProxy proxy = new TcpProxy(link.source, Duration.ofMillis(16))) {
      slow(link, proxy).deploy();
      interruptPast(link, 0.3);
      String generation = generation(link);
      link.source.execute("ALTER TABLE keyed ALTER seat TYPE bigint USING seat + 1");
      link.restart(link.withSource("database.port", Integer.toString(link.source.port())).capture);
      link.assertEqualOnceCaughtUp();
      assertThat(generation(link)).isNotEqualTo(generation);
    }
  }
}
