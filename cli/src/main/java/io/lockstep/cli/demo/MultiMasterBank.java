package io.lockstep.cli.demo;

import io.lockstep.embedded.ConnectorSpec;
import io.lockstep.postgres.jdbc.ConnectionInfo;
import io.lockstep.postgres.jdbc.Sql;
import io.lockstep.postgres.jdbc.SqlErrors;
import io.lockstep.postgres.state.Progress;
import java.sql.Connection;
import java.sql.SQLException;
import java.time.Duration;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.SplittableRandom;
import java.util.TreeMap;
import java.util.concurrent.Callable;

/**
 * A bank whose branches each have a writable database, in a full mesh. A transfer is a debit, a
 * credit and a row that says so.
 */
public final class MultiMasterBank {
  private static final String SCHEMA =
      """
      CREATE TABLE accounts (id int PRIMARY KEY, balance bigint NOT NULL);
      CREATE TABLE transfers (branch text, number bigserial, payer int, payee int, amount int, PRIMARY KEY (branch, number));
      ALTER TABLE accounts REPLICA IDENTITY FULL; ALTER TABLE transfers REPLICA IDENTITY FULL;
      INSERT INTO accounts SELECT id, 0 FROM generate_series(1, %d) id""";

  private static final String TRANSFER =
      """
      BEGIN; UPDATE accounts SET balance = balance - ? WHERE id = ?; UPDATE accounts SET balance = balance + ? WHERE id = ?;
      INSERT INTO transfers (amount, payer, payee, branch) VALUES (?, ?, ?, ?); COMMIT""";

  /** One node's totals. {@code addUp} says that each balance is the sum of its transfers there. */
  public record Books(long transfers, boolean addUp, String digest) {}

  /** Tellers at work, until this is closed. */
  public interface Business extends AutoCloseable {
    @Override
    void close();
  }

  private final Map<String, ConnectionInfo> nodes;
  private final int accounts;

  private MultiMasterBank(Map<String, ConnectionInfo> nodes, int accounts) {
    this.nodes = new TreeMap<>(nodes);
    this.accounts = accounts;
  }

  /** Creates the same tables on each node. A node's name is its stream's too. */
  public static MultiMasterBank create(Map<String, ConnectionInfo> nodes, int accounts)
      throws SQLException {
    for (ConnectionInfo node : nodes.values()) {
      node.execute(SCHEMA.formatted(accounts));
    }
    return new MultiMasterBank(nodes, accounts);
  }

  /** A source for each node, and a sink for each of its peers. */
  public List<ConnectorSpec> connectors() {
    List<ConnectorSpec> connectors = new ArrayList<>();
    nodes.forEach(
        (name, node) -> {
          connectors.add(
              ConnectorSpec.source(name, node)
                  .with("node.name", name)
                  .with("snapshot.mode", "no_data"));
          nodes.forEach(
              (peer, target) -> {
                if (!peer.equals(name)) {
                  connectors.add(
                      ConnectorSpec.sink(name, target)
                          .named(name + "-to-" + peer)
                          .with("conflict.policy", "latest-wins")
                          .with("additive.columns", "public.accounts.balance"));
                }
              });
        });
    return connectors;
  }

  /** Starts {@code tellers} writer threads on each node. */
  public Business open(int tellers, Duration pause) {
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
                    connection -> {
                      // The lower account is always locked first, so that tellers never deadlock.
                      int payer = random.nextInt(1, accounts);
                      int payee = random.nextInt(payer + 1, accounts + 1);
                      int amount = random.nextInt(-99, 100);
                      try {
                        Sql.run(
                            connection,
                            TRANSFER,
                            amount,
                            payer,
                            amount,
                            payee,
                            amount,
                            payer,
                            payee,
                            name);
                      } catch (SQLException e) {
                        if (!SqlErrors.state(e).equals("40001")) {
                          throw e;
                        } // A synchronous node has refused it, and the transaction has ended.
                      }
                    }));
          }
        });
    return () -> loops.forEach(WorkloadThread::close);
  }

  /** A test of whether every node has all that the others have committed by now. */
  public Callable<Boolean> caughtUp() throws SQLException {
    Map<String, Long> ends = new HashMap<>();
    for (Map.Entry<String, ConnectionInfo> node : nodes.entrySet()) {
      ends.put(node.getKey(), Progress.sourceEnd(node.getValue()));
    }
    return () -> {
      for (Map.Entry<String, ConnectionInfo> node : nodes.entrySet()) {
        try (Connection connection = node.getValue().connect()) {
          for (Map.Entry<String, Long> end : ends.entrySet()) {
            if (!end.getKey().equals(node.getKey())
                && Progress.read(connection, end.getKey())
                    .filter(progress -> progress.hasReached(end.getValue()))
                    .isEmpty()) {
              return false;
            }
          }
        }
      }
      return true;
    };
  }

  /** Each node's books, by its name. */
  public Map<String, Books> books() throws SQLException {
    Map<String, Books> books = new TreeMap<>();
    for (Map.Entry<String, ConnectionInfo> node : nodes.entrySet()) {
      try (Connection connection = node.getValue().connect()) {
        books.put(
            node.getKey(),
            Sql.query(
                    connection,
                    """
            SELECT (SELECT count(*) FROM transfers),
              NOT EXISTS (SELECT FROM (SELECT id, balance FROM accounts UNION ALL SELECT payer, amount FROM transfers UNION ALL SELECT payee, -amount FROM transfers) entries
                GROUP BY id HAVING sum(balance) <> 0),
              left(md5(concat((SELECT string_agg(a::text, '' ORDER BY id) FROM accounts a), (SELECT string_agg(t::text, '' ORDER BY branch, number) FROM transfers t))), 12)
            """,
                    row -> new Books(row.getLong(1), row.getBoolean(2), row.getString(3)))
                .get(0));
      }
    }
    return books;
  }
}
