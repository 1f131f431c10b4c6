package io.lockstep.bench;

import static org.assertj.core.api.Assertions.assertThat;

import io.lockstep.embedded.EmbeddedPostgres;
import io.lockstep.postgres.jdbc.ConnectionInfo;
import io.lockstep.postgres.jdbc.Sql;
import io.lockstep.rig.Cluster;
import io.lockstep.rig.TestStream;
import io.lockstep.rig.Topics;
import java.nio.file.Path;
import java.sql.Connection;
import java.sql.SQLException;
import java.sql.Statement;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.Locale;
import java.util.concurrent.Callable;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.concurrent.atomic.LongAccumulator;
import java.util.concurrent.locks.LockSupport;
import java.util.stream.IntStream;

/**
 * Runs entrants against each other on one cluster, one at a time, and checks that each ends with
 * the source's rows.
 */
final class BenchmarkRunner {
  private static final String LOAD_SCHEMA =
      """
    CREATE TABLE accounts (id int PRIMARY KEY, branch int, balance bigint, filler char(84));
    CREATE TABLE orders (id bigint PRIMARY KEY, token uuid UNIQUE, account int, placed timestamptz, total numeric(12, 2), detail jsonb);
    CREATE INDEX ON orders (account);
    CREATE TABLE notes (id int PRIMARY KEY, body text)""";
  private static final String LOAD_ROWS =
      """
    INSERT INTO accounts SELECT id, id %% 30, id %% 1000, '' FROM generate_series(1, %1$d * 6) id;
    INSERT INTO orders SELECT id, gen_random_uuid(), 1 + id::bigint * 7919 %% (%1$d * 6), now() - id * interval '1 s', id %% 50000 / 100.0,
      jsonb_build_object('channel', 'web', 'coupon', id %% 7) FROM generate_series(1, %1$d * 3) id;
    INSERT INTO notes SELECT id, repeat(md5(id::text), 6) FROM generate_series(1, %1$d) id""";
  private static final String LOAD_PROBE =
      """
    SELECT count(*) FROM accounts WHERE id > %1$d * 6 - 100 UNION ALL SELECT count(*) FROM orders WHERE id > %1$d * 3 - 100
    UNION ALL SELECT count(*) FROM notes WHERE id > %1$d - 100""";
  private static final int LATENCY_RATE = 1_000;
  private static final int LATENCY_WRITERS = 4;

  /** What is done with one entrant's link. */
  private interface Bout {
    void run(TestStream link, Stopwatch stopwatch) throws Exception;
  }

  private final Cluster cluster;
  private final Topics topics;
  private final Results results;
  private final double scale;

  BenchmarkRunner(Cluster cluster, Topics topics, Results results, double scale) {
    this.cluster = cluster;
    this.topics = topics;
    this.results = results;
    this.scale = scale;
  }

  Path folder() {
    return cluster.folder();
  }

  /** Every entrant drains the very same WAL. */
  void drain(String name, List<Replicator> replicators) throws Exception {
    Workload workload = Workload.named(name, scale);
    String schema = workload.schema() + "; " + Replicator.FINISH_LINE;
    ConnectionInfo source = source(schema + "; " + workload.seed());
    List<TestStream> links = new ArrayList<>();
    for (Replicator replicator : replicators) {
      TestStream link = link(source, schema + "; " + workload.onTarget());
      replicator.prepare(link, workload);
      link.target.execute("VACUUM ANALYZE");
      links.add(link);
    }
    try (Connection connection = source.connect();
        Statement statement = connection.createStatement()) {
      statement.execute("SET synchronous_commit = off");
      statement.execute("DO $$ BEGIN " + workload.backlog() + "; END $$");
      statement.execute("INSERT INTO finish_line VALUES (1)");
      statement.execute("VACUUM ANALYZE");
    }
    for (int i = 0; i < replicators.size(); i++) {
      Replicator replicator = replicators.get(i);
      bout(
          name,
          replicator,
          links.get(i),
          (link, stopwatch) -> replicator.drain(link, workload, stopwatch));
    }
    drop(source);
  }

  void load(List<Replicator> replicators) throws Exception {
    int notes = Workload.scaled(500_000, scale);
    String probe = LOAD_PROBE.formatted(notes);
    ConnectionInfo source = source(LOAD_SCHEMA + "; " + LOAD_ROWS.formatted(notes));
    source.execute("VACUUM ANALYZE");
    List<String> expected = source.query(probe);
    for (Replicator replicator : replicators) {
      bout(
          "load",
          replicator,
          link(source, replicator.makesSchema() ? "" : LOAD_SCHEMA),
          (link, stopwatch) -> {
            try (Connection target = Replicator.prober(link.target)) {
              stopwatch.time(
                  "whole",
                  () -> replicator.launch(link),
                  () ->
                      replicator.hasLoaded(
                          link, target, () -> Sql.texts(target, probe).equals(expected)));
            }
            if (replicator instanceof JdbcSinkReplicator) {
              link.awaitEqual(); // Its probe sees only the last rows.
            }
          });
      // A publication of all tables would stand in the way of schema.capture.
      for (String publication :
          source.query("SELECT pubname FROM pg_publication WHERE puballtables")) {
        source.execute("DROP PUBLICATION " + publication);
      }
    }
    drop(source);
  }

  /**
   * Reloads the load's accounts, and notes the longest that a row of another table takes meanwhile.
   */
  void reload(List<Replicator> replicators) throws Exception {
    String schema =
        "CREATE TABLE accounts (id int PRIMARY KEY, branch int, balance bigint, filler char(84)); CREATE TABLE pulse (id serial PRIMARY KEY)";
    ConnectionInfo source =
        source(
            schema
                + "; INSERT INTO accounts SELECT id, 0, 0, '' FROM generate_series(1, "
                + Workload.scaled(3_000_000, scale)
                + ") id");
    source.execute("VACUUM ANALYZE");
    for (Replicator replicator : replicators) {
      bout(
          "reload",
          replicator,
          link(source, schema),
          (link, stopwatch) -> {
            replicator.launch(link);
            link.awaitProgress(progress -> !progress.loading());
            link.target.execute("DELETE FROM accounts WHERE id = 1");
            LongAccumulator longest = new LongAccumulator(Math::max, 0);
            try (Connection from = source.connect();
                Connection to = link.target.connect()) {
              stopwatch.time(
                  "whole",
                  () -> link.askForReload("public.accounts"),
                  () -> {
                    long id = Sql.number(from, "INSERT INTO pulse DEFAULT VALUES RETURNING id");
                    long sent = System.nanoTime();
                    while (!Sql.anyTrue(to, "SELECT true FROM pulse WHERE id = ?", id)) {
                      Thread.sleep(10);
                    }
                    longest.accumulate(System.nanoTime() - sent);
                    return Sql.anyTrue(
                        to,
                        "SELECT NOT EXISTS (TABLE lockstep.reloads) FROM accounts WHERE id = 1");
                  });
            }
            stopwatch.note(Report.LONGEST_LAG, longest.get() / 1e6);
            link.catchUp();
          });
    }
    drop(source);
  }

  /** Loads so many tables of 100 rows, and then follows an update of each. */
  void tables(String name, List<Replicator> replicators) throws Exception {
    int count = Workload.scaled(Integer.parseInt(name.replace("tables-", "")), scale);
    String each =
        "DO $$ BEGIN FOR t IN 1.."
            + count
            + " LOOP EXECUTE format('%s', t); COMMIT; END LOOP; END $$";
    String schema = each.formatted("CREATE TABLE t%s (id int PRIMARY KEY, value text)");
    ConnectionInfo source = source(schema);
    source.execute(
        each.formatted("INSERT INTO t%s SELECT id, md5(id::text) FROM generate_series(1, 100) id"));
    for (Replicator replicator : replicators) {
      bout(
          name,
          replicator,
          link(source, schema),
          (link, stopwatch) ->
              stopwatch.time(
                  "whole",
                  () -> {
                    replicator.launch(link);
                    link.awaitProgress(progress -> !progress.loading());
                    source.execute(
                        each.formatted("UPDATE t%s SET value = md5(value) WHERE id = 1"));
                    link.catchUp();
                  },
                  () -> true));
    }
    drop(source);
  }

  /**
   * From a commit on the source to its commit on the target, by the two servers' commit timestamps.
   * The first third warms up.
   */
  void latency(List<Replicator> replicators) throws Exception {
    trackCommits("on");
    int rows = Workload.scaled(30 * LATENCY_RATE, scale);
    String schema = "CREATE TABLE foo (id int PRIMARY KEY, value float8)";
    String commits =
        "SELECT extract(epoch FROM pg_xact_commit_timestamp(xmin)) * 1000 FROM foo WHERE id > "
            + rows / 3
            + " ORDER BY id";
    for (Replicator replicator : replicators) {
      ConnectionInfo source = source(schema + "; INSERT INTO foo VALUES (0, 0)");
      bout(
          "latency",
          replicator,
          link(source, schema),
          (link, stopwatch) -> {
            replicator.launch(link);
            link.await().until(() -> link.differences().isEmpty());
            writeSteadily(source, rows);
            link.await().until(() -> link.differences().isEmpty());
            List<String> sent = source.query(commits);
            List<String> arrived = link.target.query(commits);
            double[] millis =
                IntStream.range(0, sent.size())
                    .mapToDouble(
                        i -> Double.parseDouble(arrived.get(i)) - Double.parseDouble(sent.get(i)))
                    .sorted()
                    .toArray();
            stopwatch.note("p50 ms", millis[millis.length / 2]);
            stopwatch.note("p99 ms", millis[millis.length * 99 / 100]);
            System.err.printf(
                Locale.ROOT,
                "latency       %-24s p50 %.1f ms, p99 %.1f ms%n",
                replicator.label(),
                millis[millis.length / 2],
                millis[millis.length * 99 / 100]);
          });
      drop(source);
    }
    trackCommits("off");
  }

  /**
   * This stays off otherwise: with it, a subscription logs a conflict for each seeded row that it
   * updates.
   */
  private void trackCommits(String value) throws SQLException {
    for (EmbeddedPostgres server : List.of(cluster.sourceServer(), cluster.targetServer())) {
      server.admin().execute("ALTER SYSTEM SET track_commit_timestamp = " + value);
      server.admin().execute("CHECKPOINT");
      server.crash();
      server.start();
    }
  }

  private static void writeSteadily(ConnectionInfo source, int rows) throws Exception {
    AtomicInteger next = new AtomicInteger();
    long started = System.nanoTime();
    Callable<Void> writer =
        () -> {
          try (Connection connection = source.connect()) {
            for (int id = next.incrementAndGet(); id <= rows; id = next.incrementAndGet()) {
              LockSupport.parkNanos(
                  started + id * (1_000_000_000L / LATENCY_RATE) - System.nanoTime());
              Sql.texts(connection, "INSERT INTO foo VALUES (?, random()) RETURNING id", id);
            }
          }
          return null;
        };
    ExecutorService writers = Executors.newFixedThreadPool(LATENCY_WRITERS);
    for (Future<Void> done : writers.invokeAll(Collections.nCopies(LATENCY_WRITERS, writer))) {
      done.get();
    }
    writers.shutdown();
  }

  private void bout(String workload, Replicator replicator, TestStream link, Bout bout)
      throws Exception {
    bout.run(link, new Stopwatch(cluster, results, workload, replicator.label()));
    replicator.retire(link);
    assertThat(link.differences())
        .as("tables that differ after %s ran %s", replicator.label(), workload)
        .isEmpty();
    topics.delete(link.name + ".");
    drop(link.target);
  }

  private ConnectionInfo source(String sql) throws SQLException {
    ConnectionInfo source = cluster.newDatabase(cluster.sourceServer().admin());
    source.execute(sql);
    return source;
  }

  private TestStream link(ConnectionInfo source, String schema) throws SQLException {
    TestStream link = cluster.link(source);
    link.timeout = Duration.ofMinutes(10);
    link.target.execute(schema);
    return link;
  }

  static void drop(ConnectionInfo database) throws SQLException {
    database.named("postgres").execute("DROP DATABASE " + database.name() + " WITH (FORCE)");
  }
}
