package io.lockstep.it;

import static org.assertj.core.api.Assertions.assertThat;

import io.lockstep.embedded.ConnectClient;
import io.lockstep.embedded.ConnectWorker;
import io.lockstep.embedded.ConnectorSpec;
import io.lockstep.embedded.EmbeddedPostgres;
import io.lockstep.postgres.jdbc.Sql;
import io.lockstep.rig.BusyBank;
import io.lockstep.rig.Cluster;
import io.lockstep.rig.OpenTransaction;
import io.lockstep.rig.TcpProxy;
import io.lockstep.rig.TestStream;
import io.lockstep.rig.Topics;
import java.io.IOException;
import java.sql.Connection;
import java.sql.SQLException;
import java.time.Duration;
import java.util.List;
import java.util.Random;
import java.util.concurrent.Callable;
import java.util.concurrent.TimeUnit;
import java.util.stream.Stream;
import org.awaitility.core.ConditionTimeoutException;

/**
 * A busy bank on two workers, behind a relay, and the faults that can be dealt to it. None is
 * followed by an operator's help.
 */
final class FaultInjector implements AutoCloseable {
  /** Each ends with every server up again. */
  enum Fault {
    KILL_THE_SINKS_WORKER,
    KILL_THE_SOURCES_WORKER,
    CRASH_THE_TARGET,
    CRASH_THE_SOURCE,
    KILL_THE_BROKER,
    CUT_A_COMMIT,
    SILENCE_CONNECTIONS,
    FREEZE_THE_SINKS_WORKER,
    FREEZE_THE_SOURCES_WORKER,
    CRASH_IN_A_RELOAD,
    CRASH_IN_A_HUGE_TRANSACTION,
    CRASH_IN_A_SPECULATION,
    CRASH_AFTER_A_SPECULATION,
    RESTORE_THE_TARGET,
    RENAME_THE_SINK,
    ADD_PARTITIONS,
    CHANGE_THE_FORMAT,
    CRASH_IN_A_BULK_READ,
    CRASH_IN_A_STAGED_RELOAD
  }

  private static final int BULK_ROWS = 100_000;

  private static final List<Fault> KILLS =
      List.of(
          Fault.CRASH_THE_TARGET,
          Fault.KILL_THE_SOURCES_WORKER,
          Fault.KILL_THE_SINKS_WORKER,
          Fault.KILL_THE_BROKER,
          Fault.CRASH_THE_SOURCE);

  final Cluster cluster;
  final TestStream link;
  final BusyBank bank;

  private final Random random;
  private final List<ConnectWorker> workers;
  private final TcpProxy proxy;
  private final Topics topics;
  private int speculationsInterrupted;
  private int previewsInterrupted;
  private int bulkReadsInterrupted;
  private int stagedReloadsInterrupted;

  FaultInjector(String name, long seed) throws Exception {
    random = new Random(seed);
    cluster = Cluster.own(name, Cluster.Tuning.TESTS);
    workers = List.of(cluster.worker(), cluster.addWorker());
    topics = new Topics(cluster);
    link = cluster.link().streaming();
    link.timeout = Duration.ofMinutes(5);
    proxy = new TcpProxy(link.target, Duration.ZERO);
    link.withSink("connection.url", proxy.database().jdbcUrl()).withSink("buffer.bytes", "8000000");
    link.source.execute(
        "CREATE TABLE scratch (id int PRIMARY KEY); CREATE TABLE bulk (id int PRIMARY KEY, version int); INSERT INTO bulk SELECT id, 0 FROM generate_series(1, "
            + BULK_ROWS
            + ") id");
    bank = new BusyBank(link);
  }

  /** Deals a fault, and waits until the target has caught up again. */
  void deal(Fault fault) throws Exception {
    inflict(fault);
    link.catchUp();
    bank.awaitStates(10);
    assertThat(link.target.query("SELECT DISTINCT version FROM bulk"))
        .isEqualTo(link.source.query("SELECT DISTINCT version FROM bulk"));
  }

  private void inflict(Fault fault) throws Exception {
    switch (fault) {
      case KILL_THE_SINKS_WORKER -> kill(link.apply);
      case KILL_THE_SOURCES_WORKER -> kill(link.capture);
      case CRASH_THE_TARGET -> crash(cluster.targetServer());
      case CRASH_THE_SOURCE -> crash(cluster.sourceServer());
      case KILL_THE_BROKER -> {
        cluster.broker().process().kill();
        cluster.broker().restart();
      }
      case CUT_A_COMMIT -> proxy.cutAfterNextCommit().get(1, TimeUnit.MINUTES);
      case SILENCE_CONNECTIONS -> proxy.mute(random.nextInt(2));
      case FREEZE_THE_SINKS_WORKER -> freeze(link.apply);
      case FREEZE_THE_SOURCES_WORKER -> freeze(link.capture);
      case CRASH_IN_A_RELOAD -> interruptReload();
      // The truncate keeps it from being speculated on.
      case CRASH_IN_A_HUGE_TRANSACTION ->
          interrupt("TRUNCATE scratch; UPDATE bulk SET version = version + 1");
      case CRASH_IN_A_SPECULATION -> interruptSpeculation();
      case CRASH_AFTER_A_SPECULATION -> interruptPreviews();
      case RESTORE_THE_TARGET -> restoreTarget();
      case RENAME_THE_SINK -> {
        link.connect.delete(link.apply.name());
        link.apply = link.apply.named(link.name + "-sink-" + random.nextInt(1_000_000));
        link.connect.deploy(link.apply);
      }
      case ADD_PARTITIONS -> {
        List<String> names =
            topics.names(link.name + (link.isPacked() ? ".lockstep-packed" : ".public."));
        topics.addPartition(names.get(random.nextInt(names.size())));
      }
      case CHANGE_THE_FORMAT ->
          link.restart(
              link.withSource(
                      "topic.format",
                      Stream.of("keyed", "packed", "debezium")
                          .filter(
                              format ->
                                  !format.equals(
                                      link.capture.config().getOrDefault("topic.format", "keyed")))
                          .toList()
                          .get(random.nextInt(2)))
                  .capture);
      case CRASH_IN_A_BULK_READ -> interruptBulkRead();
      case CRASH_IN_A_STAGED_RELOAD -> interruptStagedReload();
    }
  }

  /** The worker that has a connector's task. From here on the test talks to the other. */
  private ConnectWorker turnAwayFrom(ConnectorSpec connector) {
    String id =
        link.await()
            .until(
                () -> link.connect.status(connector.name()),
                status -> status.state().equals("RUNNING"))
            .worker();
    int index = workers.get(0).id().equals(id) ? 0 : 1;
    link.connect = workers.get(1 - index).client();
    return workers.get(index);
  }

  /**
   * Waits until the other worker runs a task. A worker that has just been thawed can overwrite the
   * task's status with its own name, so a status that stays is renewed by a restart of the task.
   */
  private void awaitMove(ConnectorSpec connector, ConnectWorker from) {
    Callable<Boolean> moved =
        () -> {
          ConnectClient.Status status = link.connect.status(connector.name());
          return status.state().equals("RUNNING") && !status.worker().equals(from.id());
        };
    try {
      link.await().atMost(Duration.ofMinutes(1)).until(moved);
    } catch (ConditionTimeoutException e) {
      link.connect.restartTask(connector.name());
      link.await().until(moved);
    }
  }

  private void kill(ConnectorSpec connector) {
    ConnectWorker worker = turnAwayFrom(connector);
    worker.process().kill();
    awaitMove(connector, worker);
    worker.restart();
  }

  private void freeze(ConnectorSpec connector) {
    ConnectWorker worker = turnAwayFrom(connector);
    worker.process().signal("STOP");
    awaitMove(connector, worker);
    bank.awaitStates(10);
    worker.process().signal("CONT");
  }

  private static void crash(EmbeddedPostgres server) {
    server.crash();
    server.start();
  }

  private void interruptReload() throws Exception {
    link.target.execute("UPDATE bulk SET version = -1 WHERE id = 1");
    interrupt("SELECT pg_logical_emit_message(true, 'lockstep.reload', 'public.bulk')");
    link.awaitHealthy(
        () -> link.target.query("SELECT 1 FROM bulk WHERE id = 1 AND version = -1").isEmpty());
  }

  /**
   * Crashes something while the target has part of what this sets off. A row lock holds it there.
   */
  private void interrupt(String sql) throws Exception {
    try (Connection gate = link.target.connect()) {
      gate.setAutoCommit(false);
      Sql.texts(gate, "SELECT 1 FROM bulk WHERE id = ? FOR UPDATE", BULK_ROWS / 2);
      link.source.execute(sql);
      link.awaitHealthy(
          () ->
              !link.target
                  .query("SELECT 1 FROM pg_stat_activity WHERE wait_event = 'transactionid'")
                  .isEmpty());
      switch (random.nextInt(4)) {
        case 0 -> kill(link.apply);
        case 1 -> kill(link.capture);
        case 2 -> crash(cluster.sourceServer());
        default -> crash(cluster.targetServer());
      }
      gate.abort(Runnable::run);
    }
  }

  /**
   * Kills each of the five processes in turn, while the target has part of a transaction that is
   * still running.
   */
  private void interruptSpeculation() throws Exception {
    Fault fault = KILLS.get(speculationsInterrupted++ % KILLS.size());
    try (OpenTransaction open =
        speculated("UPDATE bulk SET version = version + 1 WHERE id <= " + BULK_ROWS / 2)) {
      deal(fault);
      if (fault != Fault.CRASH_THE_SOURCE) {
        open.run(
            "SAVEPOINT a; DELETE FROM bulk WHERE id < 9000; ROLLBACK TO a; UPDATE bulk SET version = version + 1 WHERE id > "
                + BULK_ROWS / 2
                + "; COMMIT");
      }
    }
  }

  /**
   * Kills each in turn just after a speculation has committed, while transfers overtake its
   * ordinary copy.
   */
  private void interruptPreviews() throws Exception {
    try (OpenTransaction open = speculated("UPDATE bulk SET version = version + 1; ".repeat(4))) {
      link.catchUp();
      open.run("COMMIT");
    }
    String version = "SELECT version FROM bulk WHERE id = 1";
    List<String> committed = link.source.query(version);
    link.await()
        .pollInterval(Duration.ofMillis(20))
        .until(() -> link.target.query(version).equals(committed));
    Thread.sleep(random.nextInt(500));
    deal(KILLS.get(previewsInterrupted++ % KILLS.size()));
  }

  /** Kills each in turn while the source connector reads a backlog in small pieces. */
  private void interruptBulkRead() throws Exception {
    ConnectorSpec streaming = link.capture;
    link.stop(link.capture);
    String stoppedAt = link.source.query("SELECT pg_current_wal_lsn()").get(0);
    // A backlog is streamed unless it is longer than what a query would first read again.
    String shorter =
        "SELECT pg_current_wal_lsn() - stopped < stopped - restart_lsn FROM pg_replication_slots, CAST(? AS pg_lsn) stopped";
    for (int round = 0; round < 3 || link.source.query(shorter, stoppedAt).contains("t"); round++) {
      link.source.execute("UPDATE bulk SET version = version + 1");
    }
    link.restart(
        link.withSource("streaming", "off")
            .withSource("database.options", null)
            .withSource("bulk.read.min.bytes", "100000")
            .capture);
    link.await()
        .pollInterval(Duration.ofMillis(10))
        .until(
            () ->
                !link.source
                    .query(
                        "SELECT 1 FROM pg_replication_slots WHERE slot_name LIKE 'lockstep_backlog%'")
                    .isEmpty());
    Thread.sleep(random.nextInt(400));
    deal(KILLS.get(bulkReadsInterrupted++ % KILLS.size()));
    link.capture = streaming;
    link.restart(streaming);
  }

  /** Kills each in turn while a table that is being written is staged, or applied from there. */
  private void interruptStagedReload() throws Exception {
    ConnectorSpec streaming = link.capture;
    link.restart(
        link.withSource("streaming", "off")
            .withSource("database.options", null)
            .withSource("reload.stage.min.bytes", "1")
            .capture);
    link.catchUp();
    link.target.execute("UPDATE bulk SET version = -1 WHERE id = 1");
    link.source.execute("SELECT pg_logical_emit_message(true, 'lockstep.reload', 'public.bulk')");
    String spoiled = "SELECT 1 FROM bulk WHERE id = 1 AND version = -1";
    String stage = random.nextBoolean() ? "staged" : "reloads";
    link.await()
        .pollInterval(Duration.ofMillis(5))
        .until(
            () -> {
              link.source.execute("UPDATE bulk SET id = -id WHERE abs(id) = 77");
              return !link.target.query("SELECT 1 FROM lockstep." + stage + " LIMIT 1").isEmpty()
                  || link.target.query(spoiled).isEmpty();
            });
    inflict(KILLS.get(stagedReloadsInterrupted++ % KILLS.size()));
    link.awaitHealthy(() -> link.target.query(spoiled).isEmpty());
    link.source.execute("UPDATE bulk SET id = 77 WHERE id = -77");
    link.capture = streaming;
    link.restart(streaming);
  }

  /**
   * A transaction that the target speculates on. A worker that has just woken can still restart the
   * sink, which gives a speculation up for good, so this tries again.
   */
  private OpenTransaction speculated(String sql) throws SQLException {
    for (int attempt = 1; ; attempt++) {
      OpenTransaction open = new OpenTransaction(link, sql);
      try {
        link.await()
            .atMost(Duration.ofSeconds(30))
            .until(() -> !open.speculations("bulk").isEmpty());
        return open;
      } catch (org.awaitility.core.ConditionTimeoutException e) {
        open.close();
        if (attempt == 3) {
          throw e;
        }
      }
    }
  }

  private void restoreTarget() {
    EmbeddedPostgres server = cluster.targetServer();
    String data = server.data().toString();
    server.crash();
    server.run("cp", "-a", data, data + ".backup");
    server.start();
    bank.awaitStates(30);
    bank.whileUnaudited(
        () -> {
          server.crash();
          server.run("rm", "-r", data);
          server.run("mv", data + ".backup", data);
          server.start();
        });
  }

  @Override
  public void close() throws IOException {
    try (cluster;
        topics;
        proxy) {
      bank.close();
    }
  }
}
