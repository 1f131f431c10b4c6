package io.lockstep.cli.demo;

import io.lockstep.postgres.jdbc.ConnectionInfo;
import java.sql.Connection;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.sql.Statement;
import java.time.Duration;
import java.util.Optional;
import org.jspecify.annotations.Nullable;

/**
 * The bank's tables, and what holds in every state that the source commits.
 *
 * <p>A transfer moves money between two accounts, and writes what it moved into a keyless ledger
 * whose rows often repeat. Tickets are numbered one-row transactions that share no row with any
 * other.
 */
public final class Bank {
  /** How long a demo waits for its targets to catch up. */
  public static final Duration TIMEOUT = Duration.ofMinutes(3);

  static final int OPENING_BALANCE = 1_000;

  public static final String SCHEMA =
      """
      CREATE TABLE accounts (id int PRIMARY KEY, balance bigint NOT NULL, sent bigint NOT NULL);
      CREATE TABLE ledger (amount int NOT NULL, teller int NOT NULL);
      ALTER TABLE ledger REPLICA IDENTITY FULL;
      CREATE TABLE tickets (number bigint PRIMARY KEY)
      """;

  private Bank() {}

  public static void open(ConnectionInfo source, int accounts) throws SQLException {
    source.execute(
        SCHEMA
            + "; INSERT INTO accounts SELECT id, "
            + OPENING_BALANCE
            + ", 0 FROM generate_series(1, "
            + accounts
            + ") id");
  }

  /** What one snapshot shows. */
  record State(long accounts, long money, long sent, long ledger, long tickets, long lastTicket) {
    static State read(Connection connection) throws SQLException {
      try (Statement statement = connection.createStatement();
          ResultSet row =
              statement.executeQuery(
                  """
              SELECT * FROM (SELECT count(*), sum(balance), sum(sent) FROM accounts) a,
                (SELECT sum(amount) FROM ledger) l, (SELECT count(*), max(number) FROM tickets) t
              """)) {
        row.next();
        return new State(
            row.getLong(1),
            row.getLong(2),
            row.getLong(3),
            row.getLong(4),
            row.getLong(5),
            row.getLong(6));
      }
    }

    /** The invariant that this state breaks, alone or coming after {@code earlier}, if any. */
    Optional<String> flaw(int expectedAccounts, @Nullable State earlier) {
      return Optional.ofNullable(
          accounts != expectedAccounts || money != accounts * OPENING_BALANCE
              ? "money is missing or made up: " + this
              : sent != ledger
                  ? "a ledger row is lost or doubled: " + this
                  : tickets != lastTicket
                      ? "the tickets have a hole: " + this
                      : earlier != null && (sent < earlier.sent || tickets < earlier.tickets)
                          ? "the target went back from " + earlier + " to " + this
                          : null);
    }
  }
}
