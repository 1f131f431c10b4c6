package io.lockstep.sink.ddl;

import static java.util.Objects.requireNonNull;

import io.lockstep.postgres.definition.Definitions;
import io.lockstep.postgres.definition.ObjectKind;
import io.lockstep.postgres.definition.Plan;
import io.lockstep.postgres.definition.SchemaObject;
import io.lockstep.postgres.jdbc.Sql;
import io.lockstep.postgres.jdbc.SqlErrors;
import io.lockstep.scheduler.batch.SchemaChange;
import io.lockstep.sink.target.CannotApplyException;
import io.lockstep.sink.target.TargetConnections;
import java.sql.Connection;
import java.sql.SQLException;
import java.util.List;
import java.util.Optional;
import org.jspecify.annotations.Nullable;
import org.postgresql.util.ServerErrorMessage;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** Runs the statements of one schema event, and turns their errors into stops. */
final class DdlSession {
  private static final Logger LOG = LoggerFactory.getLogger(DdlSession.class);

  /**
   * The statements in one piece of a first schema. Each may take several entries of the lock table.
   */
  static final int STATEMENTS_AT_ONCE = 100;

  /**
   * The planner's usual settings, for whole catalogs and for the queries that validate and refresh.
   */
  static final String PLANS =
      "SET LOCAL enable_seqscan = %1$s; SET LOCAL enable_hashjoin = %1$s; SET LOCAL enable_mergejoin = %1$s; SET LOCAL enable_bitmapscan = %1$s; SET LOCAL enable_material = %1$s";

  private final Connection connection;
  private final SchemaChange change;

  private final TargetConnections connections;

  /** The stream, if this session commits in pieces; or else null. */
  private final @Nullable String stream;

  private int statements;

  private DdlSession(
      Connection connection,
      SchemaChange change,
      TargetConnections connections,
      @Nullable String stream) {
    this.stream = stream;
    this.connection = connection;
    this.change = change;
    this.connections = connections;
  }

  /** Works in a worker's open transaction. */
  static DdlSession inTransaction(
      Connection connection, SchemaChange change, TargetConnections connections) {
    return new DdlSession(connection, change, connections, null);
  }

  /** Works on a connection of its own, and commits as it goes. */
  static DdlSession inPieces(
      Connection connection, SchemaChange change, TargetConnections connections, String stream) {
    return new DdlSession(connection, change, connections, stream);
  }

  Connection connection() {
    return connection;
  }

  void begin() throws SQLException {
    Sql.execute(
        connection,
        (stream != null ? "BEGIN; " : "SET LOCAL lock_timeout = '2s'; ")
            + "SET LOCAL check_function_bodies = off; "
            + PLANS.formatted("on"));
  }

  void end() throws SQLException {
    Sql.execute(
        connection,
        stream != null ? "COMMIT" : "SET LOCAL lock_timeout = 0; " + PLANS.formatted("off"));
  }

  /** Commits what has been done, if this session commits in pieces. */
  void endPiece() throws SQLException {
    if (stream != null) {
      end();
      begin();
    }
  }

  void run(String statement) throws SQLException {
    if (stream != null) {
      LOG.debug("For {}: {}", change.unit().describe(), statement);
    } else {
      LOG.info("For {}: {}", change.unit().describe(), statement);
    }
    // Lockstep's SQL names everything in full, but the functions that it makes the server call may
    // not.
    String withPath = TargetConnections.DATABASE_PATH + ";\n" + statement;
    if (statement.contains("BEGIN ATOMIC")) {
      // The driver takes all that follows those words for one statement.
      Sql.execute(connection, withPath);
      Sql.execute(connection, TargetConnections.OWN_PATH);
    } else {
      // The driver drops its prepared statements if a round trip ends with another search path.
      Sql.execute(connection, withPath + "\n;" + TargetConnections.OWN_PATH);
    }
    if (++statements % STATEMENTS_AT_ONCE == 0) {
      endPiece();
    }
  }

  /** Runs a statement, unless the role lacks a privilege for it. Says whether it ran. */
  boolean runIfPermitted(String statement) throws SQLException {
    try {
      Sql.execute(connection, "SAVEPOINT permitted; " + statement + "; RELEASE permitted");
      return true;
    } catch (SQLException e) {
      if (!SqlErrors.state(e).equals(SqlErrors.NOT_PERMITTED)) {
        throw e;
      }
      Sql.execute(connection, "ROLLBACK TO permitted; RELEASE permitted");
      return false;
    }
  }

  /**
   * Runs steps of a first schema as {@link BulkDdl} does. Those that fail there are run one by one,
   * for the error.
   */
  void runTogether(List<Plan.Step> steps, Definitions definitions, int workers)
      throws SQLException {
    if (!steps.isEmpty()) {
      endPiece();
      for (Plan.Step step :
          new BulkDdl(connections, requireNonNull(stream), workers).run(steps, definitions)) {
        run(step, null);
      }
    }
  }

  /** Runs a step of a plan. {@code live} is the object as the target has it, if it does. */
  void run(Plan.Step step, @Nullable SchemaObject live) throws SQLException {
    try {
      boolean early = stream == null && step.object().kind() == ObjectKind.ENUM;
      for (String statement :
          early
              ? new EarlyEnums(connections, connection, change.commitsAtOnce()).run(step, live)
              : List.of(step.statement())) {
        run(statement);
      }
    } catch (SQLException e) {
      if (SqlErrors.isTransient(e)) {
        throw e;
      }
      throw stop(
          "%s failed: %s. %s"
              .formatted(
                  abridged(step.statement()), SqlErrors.describe(e), remedy(step.object(), e)),
          step.object().name());
    }
  }

  private static String abridged(String statement) {
    String line = statement.replaceAll("\\s+", " ");
    return line.length() <= 200 ? line : line.substring(0, 200) + "...";
  }

  private static String remedy(SchemaObject object, SQLException e) {
    String state = SqlErrors.state(e);
    if (SqlErrors.isOutOfLocks(e)) {
      return "Raise max_locks_per_transaction on the target";
    } else if (state.equals(SqlErrors.NOT_PERMITTED)) {
      return "Create it on the target as a role that may, or give the sink's role that right,";
    } else if (object.kind() == ObjectKind.EXTENSION) {
      return "Install it on the target";
    } else if (state.equals("2BP01") || state.equals("0A000")) {
      return Optional.ofNullable(SqlErrors.server(e))
              .map(ServerErrorMessage::getDetail)
              .map(detail -> detail.replace("\n", "; ") + ". ")
              .orElse("")
          + "Drop what only the target has built on it,";
    }
    return "Mend this on the target";
  }

  /** The stop for an object. {@code causeAndRemedy} goes on with "and restart the task". */
  CannotApplyException stop(String causeAndRemedy, String object) {
    return new CannotApplyException(
        change.unit(),
        ": %s and restart the task, or run: lockstep skip --object '%s'"
            .formatted(causeAndRemedy, object.replace("'", "'\\''")));
  }
}
