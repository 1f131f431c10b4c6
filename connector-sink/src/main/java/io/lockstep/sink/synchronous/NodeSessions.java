package io.lockstep.sink.synchronous;

import static java.util.stream.Collectors.groupingBy;

import io.lockstep.postgres.jdbc.Sql;
import io.lockstep.postgres.jdbc.SqlErrors;
import io.lockstep.postgres.synchronous.NodeSchema;
import io.lockstep.protocol.synchronous.LogEntryCodec;
import io.lockstep.scheduler.synchronous.Node;
import io.lockstep.scheduler.synchronous.Proposal;
import io.lockstep.scheduler.synchronous.Rounds;
import io.lockstep.sink.metrics.SinkMetrics;
import io.lockstep.sink.pipeline.Threads;
import io.lockstep.sink.target.TargetConnections;
import java.sql.Connection;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.sql.SQLTransientException;
import java.util.Collection;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import java.util.concurrent.ThreadLocalRandom;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.TimeoutException;
import java.util.function.IntUnaryOperator;
import java.util.stream.Collectors;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * A node as the rounds see it. The control connection reads locks, gives verdicts and claims. It
 * holds a lock that only one sink can have, so a replaced sink can do none of these. The apply has
 * a thread and a connection of its own.
 */
final class NodeSessions implements Node<SQLException>, AutoCloseable {
  private static final Logger LOG = LoggerFactory.getLogger(NodeSessions.class);

  /** How long an apply runs before its locks are first looked at, and between two looks. */
  private static final long LOOK_MILLIS = 3;

  private static final String SEALED =
      """
      SELECT pid, array_agg(objid::bigint) FILTER (WHERE objsubid = 2) AS halves,
        array_agg(classid::bigint << 32 | objid::bigint) FILTER (WHERE objsubid = 1) AS keys,
        array_agg(transactionid::text::bigint) FILTER (WHERE transactionid IS NOT NULL) AS xids
      FROM pg_locks WHERE granted AND pid <> pg_backend_pid() AND CASE locktype WHEN 'transactionid' THEN mode = 'ExclusiveLock'
        WHEN 'advisory' THEN objsubid = 1 OR classid = %s ELSE false END
      GROUP BY pid HAVING bool_or(objsubid = 2 AND database = ?::oid)"""
          .formatted(NodeSchema.SEALED_LOCK);

  private static final String LOCK_WAITS =
      """
      WITH RECURSIVE waits(waiter, blocker) AS (
        SELECT pid, unnest(pg_blocking_pids(pid)) FROM CAST(? AS int) pid
        UNION SELECT blocker, unnest(pg_blocking_pids(blocker)) FROM waits)
      TABLE waits""";

  /** Takes a new lock for sessions to sleep on, and releases the last. */
  private static final String WAKE =
      "SELECT date_part('epoch', clock_timestamp()) * 1e6 , pg_advisory_lock(%1$s, ?), setval('lockstep.wakeup', ?), pg_advisory_unlock(%1$s, ?)"
          .formatted(NodeSchema.WAKEUP_LOCK);

  private final TargetConnections connections;
  private final Connection control;
  private final RoundApplier applier;
  private final SinkMetrics metrics;
  private final ExecutorService thread;
  private Future<?> apply = CompletableFuture.completedFuture(null);

  private long database;
  private int wakeup;

  NodeSessions(
      TargetConnections connections,
      Connection control,
      RoundApplier applier,
      String threadName,
      SinkMetrics metrics) {
    this.connections = connections;
    this.control = control;
    this.applier = applier;
    this.metrics = metrics;
    this.thread = Executors.newSingleThreadExecutor(Threads.named(threadName));
  }

  /** Waits until no earlier sink can give a verdict, and returns the ids that have one. */
  Set<Long> takeOver() throws SQLException {
    Sql.execute(
        control,
        "SET synchronous_commit = off; SET plan_cache_mode = force_generic_plan; SET enable_seqscan = off; SELECT pg_advisory_lock(%s, 0)"
            .formatted(NodeSchema.SINK_LOCK));
    database =
        Sql.number(control, "SELECT oid FROM pg_database WHERE datname = current_database()");
    wakeup = ThreadLocalRandom.current().nextInt();
    Sql.run(
        control,
        "SELECT pg_advisory_lock(?, ?), setval('lockstep.wakeup', ?)",
        NodeSchema.WAKEUP_LOCK,
        wakeup,
        wakeup);
    return Set.copyOf(
        Sql.query(control, "SELECT id FROM lockstep.verdicts", row -> row.getLong(1)));
  }

  @Override
  public List<Sealed> sealed() throws SQLException {
    return Sql.query(control, SEALED, NodeSessions::sealedIn, database).stream()
        .flatMap(List::stream)
        .toList();
  }

  /**
   * Finds the proposal's id among a session's advisory locks, some of which may be the
   * application's.
   */
  private static List<Sealed> sealedIn(ResultSet row) throws SQLException {
    int pid = row.getInt(1);
    List<Long> halves = Sql.oids(row, "halves");
    Set<Long> xids = Set.copyOf(Sql.oids(row, "xids"));
    return Sql.oids(row, "keys").stream()
        .filter(key -> halves.contains(key & 0xFFFF_FFFFL))
        .map(key -> new Sealed(pid, key, xids))
        .toList();
  }

  @Override
  public void claim(long round, List<Long> commits, List<Long> drops, Set<Long> ended)
      throws SQLException {
    Sql.run(
        control,
        "WITH ended AS (DELETE FROM lockstep.verdicts WHERE id = ANY (?)) SELECT lockstep.send('C', ?)",
        array(ended),
        LogEntryCodec.claimBody(round, commits, drops));
  }

  static long[] array(Collection<Long> numbers) {
    return numbers.stream().mapToLong(Long::longValue).toArray();
  }

  @Override
  public void tell(List<Proposal> yes, List<Long> no, boolean blocking) throws SQLException {
    // The number is random, so that no session can hold the lock in advance.
    int next = ThreadLocalRandom.current().nextInt();
    long now =
        Sql.last(
                control,
                "BEGIN; INSERT INTO lockstep.verdicts SELECT unnest(?::bigint[]), true UNION ALL SELECT unnest(?::bigint[]), false; COMMIT; "
                    + WAKE,
                row -> (long) row.getDouble(1),
                array(yes.stream().map(Proposal::id).toList()),
                array(no),
                next,
                next,
                wakeup)
            .get(0);
    wakeup = next;
    RoundCounter.REFUSALS.add(metrics, blocking ? no.size() : 0);
    RoundCounter.COMMITS.add(metrics, yes.size());
    RoundCounter.COMMIT_WAIT_MICROSECONDS.add(
        metrics, yes.stream().mapToLong(proposal -> Math.max(0, now - proposal.micros())).sum());
  }

  @Override
  public void beginApply(Rounds rounds) {

    apply =
        thread.submit(
            () -> {
              applier.apply(rounds);
              return null;
            });
  }

  @Override
  public boolean awaitApply() throws SQLException {
    try {
      apply.get(LOOK_MILLIS, TimeUnit.MILLISECONDS);
      return true;
    } catch (TimeoutException e) {
      return false;
    } catch (InterruptedException e) {
      Thread.currentThread().interrupt();
      throw new SQLTransientException("the task was interrupted", e);
    } catch (ExecutionException e) {
      if (e.getCause() instanceof SQLException cause) {
        throw cause;
      }
      throw e.getCause() instanceof RuntimeException cause ? cause : new IllegalStateException(e);
    }
  }

  @Override
  public void restartApply() throws SQLException {
    Sql.run(control, "SELECT pg_cancel_backend(?)", applier.pid());
  }

  @Override
  public Map<Integer, List<Integer>> lockWaits() throws SQLException {
    IntUnaryOperator named = pid -> pid == applier.pid() ? APPLY : pid;
    return Sql.query(
            control,
            LOCK_WAITS,
            row -> Map.entry(named.applyAsInt(row.getInt(1)), named.applyAsInt(row.getInt(2))),
            applier.pid())
        .stream()
        .collect(
            groupingBy(
                Map.Entry::getKey, Collectors.mapping(Map.Entry::getValue, Collectors.toList())));
  }

  @Override
  public void terminate(int pid) throws SQLException {
    try {
      if (Sql.anyTrue(
          control,
          "SELECT pg_terminate_backend(pid) FROM unnest(pg_blocking_pids(?)) pid WHERE pid = ?",
          applier.pid(),
          pid)) {
        RoundCounter.TERMINATIONS.add(metrics, 1);
        LOG.warn(
            "Ended backend {}, whose transaction blocked a peer's commit for longer than blocker.timeout.ms",
            pid);
      }
    } catch (SQLException e) {
      if (!SqlErrors.state(e).equals(SqlErrors.NOT_PERMITTED)) {
        throw e; // Otherwise it is a superuser's, which lockstep.status names.
      }
    }
  }

  @Override
  public void close() {
    connections.close();
    Threads.stop(List.of(thread));
  }
}
