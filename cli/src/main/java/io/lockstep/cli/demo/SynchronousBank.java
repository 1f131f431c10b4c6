package io.lockstep.cli.demo;

import static java.util.Objects.requireNonNull;
import static java.util.stream.Collectors.toSet;

import io.lockstep.postgres.jdbc.ConnectionInfo;
import io.lockstep.postgres.jdbc.Sql;
import io.lockstep.postgres.jdbc.SqlErrors;
import java.sql.Connection;
import java.sql.SQLException;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Collection;
import java.util.HashSet;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Queue;
import java.util.Set;
import java.util.SplittableRandom;
import java.util.TreeMap;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.ConcurrentLinkedQueue;
import java.util.concurrent.atomic.AtomicLong;

/**
 * A bank on synchronous nodes, in which no account may be overdrawn and no receipt number used
 * twice. It remembers how each COMMIT ended, and reads snapshots of every node while the tellers
 * work.
 */
public final class SynchronousBank {
  private static final int OPENING_BALANCE = 100;
  private static final String SCHEMA =
      """
      CREATE TABLE accounts (id int PRIMARY KEY, balance bigint NOT NULL CHECK (balance >= 0));
      CREATE TABLE transfers (id bigint PRIMARY KEY, payer int REFERENCES accounts, payee int REFERENCES accounts, amount int, receipt bigint UNIQUE);
      INSERT INTO accounts SELECT id, %d FROM generate_series(1, %d) id""";

  /** Sets a balance from what the snapshot shows, so a lost update would change the total. */
  private static final String MOVE =
      "UPDATE accounts SET balance = (SELECT balance FROM accounts WHERE id = ?) + ? WHERE id = ?; ";

  private static final String ADD = "UPDATE accounts SET balance = balance + ? WHERE id = ?; ";
  private static final String RECORD = "INSERT INTO transfers VALUES (?, ?, ?, ?, ?); COMMIT";

  private final Map<String, ConnectionInfo> nodes;
  private final int accounts;
  private final AtomicLong numbers = new AtomicLong();
  private final Set<Long> acknowledged = ConcurrentHashMap.newKeySet();
  private final Set<Long> refused = ConcurrentHashMap.newKeySet();
  private final Map<String, AtomicLong> commits = new TreeMap<>();
  private final AtomicLong conflicts = new AtomicLong();
  private final AtomicLong snapshots = new AtomicLong();
  private final Queue<String> flaws = new ConcurrentLinkedQueue<>();

  private SynchronousBank(Map<String, ConnectionInfo> nodes, int accounts) {
    this.nodes = new TreeMap<>(nodes);
    this.accounts = accounts;
    nodes.keySet().forEach(name -> commits.put(name, new AtomicLong()));
  }

  /** Creates the same tables on each node. */
  public static SynchronousBank create(Map<String, ConnectionInfo> nodes, int accounts)
      throws SQLException {
    for (ConnectionInfo node : nodes.values()) {
      node.execute(SCHEMA.formatted(OPENING_BALANCE, accounts));
    }
    return new SynchronousBank(nodes, accounts);
  }

  /**
   * Calls {@code lockstep.sync()} on each node, and says whether that succeeded. It fails until a
   * node is ready.
   */
  public static boolean sync(Collection<ConnectionInfo> nodes) {
    try {
      for (ConnectionInfo node : nodes) {
        node.execute("SELECT lockstep.sync()");
      }
      return true;
    } catch (SQLException e) {
      return false;
    }
  }

  /** Starts {@code tellers} writer threads and an auditor on each node. */
  public MultiMasterBank.Business open(int tellers, Duration pause) {
    List<WorkloadThread> loops = new ArrayList<>();
    nodes.forEach(
        (name, node) -> {
          for (int i = 0; i < tellers; i++) {
            SplittableRandom random = new SplittableRandom(loops.size());
            loops.add(
                WorkloadThread.start(
                    "teller of " + name,
                    node,
                    pause,
                    connection -> transfer(name, connection, random)));
          }
          loops.add(
              WorkloadThread.start(
                  "auditor of " + name,
                  node,
                  Duration.ofMillis(20),
                  connection -> audit(name, connection)));
        });
    return () -> loops.forEach(WorkloadThread::close);
  }

  private void transfer(String node, Connection connection, SplittableRandom random)
      throws SQLException {
    long id = numbers.incrementAndGet();
    int payer = random.nextInt(1, accounts + 1);
    int payee = (payer + random.nextInt(accounts - 1)) % accounts + 1;
    int amount = random.nextInt(1, OPENING_BALANCE / 2);
    // A quarter of the transfers want a receipt number that their neighbours want too.
    Long receipt = random.nextInt(4) == 0 ? id / 8 : null;
    // The lower account is always locked first, so that one node's tellers never deadlock.
    int first = Math.min(payer, payee);
    int second = Math.max(payer, payee);
    int change = first == payer ? -amount : amount;
    try {
      if (random.nextBoolean()) {
        Sql.run(
            connection,
            "BEGIN; " + ADD + ADD + RECORD,
            change,
            first,
            -change,
            second,
            id,
            payer,
            payee,
            amount,
            receipt);
      } else {
        Sql.run(
            connection,
            "BEGIN ISOLATION LEVEL REPEATABLE READ; " + MOVE + MOVE + RECORD,
            first,
            change,
            first,
            second,
            -change,
            second,
            id,
            payer,
            payee,
            amount,
            receipt);
      }
      acknowledged.add(id);
      requireNonNull(commits.get(node)).incrementAndGet();
    } catch (SQLException e) {
      if (!SqlErrors.state(e).matches("40001|40P01|23...")) {
        throw e;
      }
      refused.add(id);
      conflicts.addAndGet(SqlErrors.state(e).equals("40001") ? 1 : 0);
      Sql.execute(connection, "ROLLBACK");
    }
  }

  private void audit(String node, Connection connection) throws SQLException {
    if (!Sql.anyTrue(
        connection,
        "SELECT sum(balance) = ? AND min(balance) >= 0 FROM accounts",
        accounts * OPENING_BALANCE)) {
      flaws.add("A snapshot of " + node + " had another total, or a negative balance.");
    }
    snapshots.incrementAndGet();
  }

  public long commitsOn(String node) {
    return requireNonNull(commits.get(node)).get();
  }

  /** The counts so far, as one line. */
  public String summary() {
    return String.format(
        Locale.ROOT,
        "%,d commits, %,d got 40001, %,d snapshots checked",
        acknowledged.size(),
        conflicts.get(),
        snapshots.get());
  }

  /**
   * The promises that are broken. Call it when the tellers have stopped and every node has synced.
   */
  public List<String> flaws() throws SQLException {
    List<String> all = new ArrayList<>(flaws);
    Set<String> digests = new HashSet<>();
    for (Map.Entry<String, ConnectionInfo> node : nodes.entrySet()) {
      ConnectionInfo database = node.getValue();
      Set<Long> present =
          database.query("SELECT id FROM transfers").stream().map(Long::valueOf).collect(toSet());
      Map<String, Boolean> broken =
          Map.of(
              "lacks a transfer that was acknowledged", !present.containsAll(acknowledged),
              "has a transfer that was refused", present.stream().anyMatch(refused::contains),
              "has a receipt number twice",
                  !database
                      .query(
                          "SELECT 1 FROM transfers GROUP BY receipt + 0 HAVING count(receipt) > 1")
                      .isEmpty(),
              "has a balance that is not the sum of its transfers",
                  !database
                      .query(
                          """
              SELECT id FROM (SELECT id, balance FROM accounts UNION ALL SELECT payer, amount FROM transfers UNION ALL SELECT payee, -amount FROM transfers) entries
              GROUP BY id HAVING sum(balance) <> ?""",
                          OPENING_BALANCE)
                      .isEmpty());
      broken.entrySet().stream()
          .filter(Map.Entry::getValue)
          .forEach(flaw -> all.add("Node " + node.getKey() + " " + flaw.getKey() + "."));
      digests.addAll(
          database.query(
              "SELECT md5(concat((SELECT string_agg(a::text, '' ORDER BY id) FROM accounts a), (SELECT string_agg(t::text, '' ORDER BY id) FROM transfers t)))"));
    }
    if (digests.size() > 1) {
      all.add("The nodes differ.");
    }
    return all;
  }
}
