package io.lockstep.sink.apply;

import static java.util.stream.Collectors.joining;

import io.lockstep.postgres.jdbc.BoundStatement;
import io.lockstep.postgres.jdbc.Sql;
import io.lockstep.scheduler.batch.StatementGroup;
import io.lockstep.sink.schema.TableMapping;
import io.lockstep.sink.statement.CopyStatement;
import io.lockstep.sink.statement.DmlBuilder;
import io.lockstep.sink.target.TargetConnections;
import java.sql.Connection;
import java.sql.SQLException;
import java.util.ArrayList;
import java.util.List;
import org.postgresql.PGConnection;
import org.postgresql.copy.CopyIn;

/** Sends statements in one round trip. The first to fail aborts the rest. One thread owns it. */
public final class StatementPipeline {
  /** Caps the statements in a round trip, and so the plans that the server keeps for it. */
  static final int MOST_STATEMENTS = 64;

  private static final int MOST_PARAMETERS = 65_535;
  private static final int COPY_MESSAGE_BYTES = 1 << 16;

  private final Connection connection;
  private final List<BoundStatement> statements = new ArrayList<>();
  private int parameterCount;
  private boolean scanned;
  private final List<Double> clock = new ArrayList<>();

  public StatementPipeline(Connection connection) {
    this.connection = connection;
  }

  public Connection connection() {
    return connection;
  }

  public void add(String sql, Object... parameters) throws SQLException {
    add(BoundStatement.of(sql, parameters));
  }

  public void add(StatementGroup group, TableMapping mapping) throws SQLException {
    if (mapping.discards()) {
      return;
    }
    if (mapping.target().mayCallFunctions()) {
      add(TargetConnections.DATABASE_PATH);
      addStatements(group, mapping);
      add(TargetConnections.OWN_PATH);
    } else {
      addStatements(group, mapping);
    }
  }

  private void addStatements(StatementGroup group, TableMapping mapping) throws SQLException {
    if (CopyStatement.suits(group, mapping)) {
      copy(CopyStatement.of(group, mapping));
    } else {
      for (BoundStatement statement : DmlBuilder.of(group, mapping)) {
        add(statement);
      }
    }
  }

  public void add(BoundStatement statement) throws SQLException {
    if (statements.size() >= MOST_STATEMENTS
        || parameterCount + statement.parameters().size() > MOST_PARAMETERS) {
      send();
    }
    parameterCount += statement.parameters().size();
    statements.add(statement);
    scanned |= statement.scans();
  }

  private void copy(CopyStatement copy) throws SQLException {
    send();
    CopyIn in = connection.unwrap(PGConnection.class).getCopyAPI().copyIn(copy.sql());
    for (int at = 0; at < copy.data().length; at += COPY_MESSAGE_BYTES) {
      in.writeToCopy(copy.data(), at, Math.min(COPY_MESSAGE_BYTES, copy.data().length - at));
    }
    in.endCopy();
  }

  /** Sends what has been added, and waits for the answers. */
  public void send() throws SQLException {
    if (!statements.isEmpty()) {
      String sql = statements.stream().map(BoundStatement::sql).collect(joining("; "));
      Object[] parameters =
          statements.stream().flatMap(statement -> statement.parameters().stream()).toArray();
      statements.clear();
      parameterCount = 0;
      clock.addAll(Sql.collect(connection, sql, "clock", parameters));
    }
  }

  /** Adds a statement that reads the server's clock at this point of the round trip. */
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
