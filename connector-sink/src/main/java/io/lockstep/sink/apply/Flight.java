package io.lockstep.sink.apply;

import static java.util.stream.Collectors.joining;

import io.lockstep.protocol.Cursor;
import io.lockstep.protocol.Floor;
import io.lockstep.protocol.Lsn;
import io.lockstep.scheduler.Batch;
import io.lockstep.scheduler.Step;
import io.lockstep.sink.database.Ledger;
import io.lockstep.sink.database.Sessions;
import io.lockstep.sink.database.Sql;
import io.lockstep.sink.statement.Command;
import io.lockstep.sink.statement.Copy;
import io.lockstep.sink.statement.Statements;
import io.lockstep.sink.table.Binding;
import java.sql.Connection;
import java.sql.SQLException;
import java.util.ArrayList;
import java.util.List;
import org.postgresql.PGConnection;
import org.postgresql.copy.CopyIn;

/**
 * Statements that travel to the server together. The first to fail ends the rest. One thread owns
 * it.
 */
public final class Flight {
  /** Bounds the plans that the server keeps for one prepared flight. */
  static final int MOST_STATEMENTS = 64;

  private static final int MOST_PARAMETERS = 65_535;
  private static final int COPY_MESSAGE_BYTES = 1 << 16;

  private final Connection connection;
  private final List<Command> commands = new ArrayList<>();
  private int parameterCount;
  private boolean scanned;
  private final List<Double> clock = new ArrayList<>();

  public Flight(Connection connection) {
    this.connection = connection;
  }

  public Connection connection() {
    return connection;
  }

  public void add(String sql, Object... parameters) throws SQLException {
    add(Command.of(sql, parameters));
  }

  public void add(Step step, Binding binding) throws SQLException {
    if (binding.target().mayCallFunctions()) {
      add(Sessions.DATABASE_PATH);
      addStatements(step, binding);
      add(Sessions.OWN_PATH);
    } else {
      addStatements(step, binding);
    }
  }

  private void addStatements(Step step, Binding binding) throws SQLException {
    if (Copy.suits(step, binding)) {
      copy(Copy.of(step, binding));
    } else {
      for (Command command : Statements.of(step, binding)) {
        add(command);
      }
    }
  }

  public void add(Command command) throws SQLException {
    if (commands.size() >= MOST_STATEMENTS
        || parameterCount + command.parameters().size() > MOST_PARAMETERS) {
      send();
    }
    parameterCount += command.parameters().size();
    commands.add(command);
    scanned |= command.scans();
  }

  /** Marks the open transaction as a peer's, which this node's own source then does not pass on. */
  public void markAsApplied() throws SQLException {
    add("SELECT pg_logical_emit_message(true, ?::text, '')", Floor.APPLIED);
  }

  /**
   * Waits for the predecessor's ticket, and moves the progress from the batch's start to its end.
   */
  public void takeTurn(Ledger ledger, Batch batch, long predecessor) throws SQLException {
    Cursor from = batch.from();
    Cursor to = batch.to();
    add(
        "SELECT lockstep.take_turn(?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
        predecessor,
        ledger.stream(),
        ledger.epoch(),
        from.stream(),
        Lsn.format(from.position().lsn()),
        from.position().step(),
        to.stream(),
        to.run(),
        Lsn.format(to.position().lsn()),
        to.position().step(),
        to.loading(),
        batch.last().micros(),
        batch.transactions(),
        batch.rows());
  }

  private void copy(Copy copy) throws SQLException {
    send();
    CopyIn in = connection.unwrap(PGConnection.class).getCopyAPI().copyIn(copy.sql());
    for (int at = 0; at < copy.data().length; at += COPY_MESSAGE_BYTES) {
      in.writeToCopy(copy.data(), at, Math.min(COPY_MESSAGE_BYTES, copy.data().length - at));
    }
    in.endCopy();
  }

  /** Sends what has been added, and waits for the answers. */
  public void send() throws SQLException {
    if (!commands.isEmpty()) {
      String sql = commands.stream().map(Command::sql).collect(joining("; "));
      Object[] parameters =
          commands.stream().flatMap(command -> command.parameters().stream()).toArray();
      commands.clear();
      parameterCount = 0;
      clock.addAll(Sql.collect(connection, sql, "clock", parameters));
    }
  }

  /** Reads the server's clock at this point of the flight. */
  void addClock() throws SQLException {
    add("SELECT date_part('epoch', clock_timestamp()) AS clock");
  }

  /** The readings since the last call, in seconds. */
  List<Double> takeClock() {
    List<Double> readings = List.copyOf(clock);
    clock.clear();
    return readings;
  }

  /** Says whether a statement since the last call reads a whole table. */
  boolean takeScanned() {
    boolean result = scanned;
    scanned = false;
    return result;
  }
}
