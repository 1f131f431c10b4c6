package io.lockstep.cli.cutover;

import io.lockstep.cli.deploy.ReplicatedTables;
import io.lockstep.cli.deploy.ReverseNames;
import io.lockstep.postgres.jdbc.ConnectionInfo;
import io.lockstep.postgres.jdbc.Sql;
import io.lockstep.postgres.state.Progress;
import io.lockstep.postgres.state.Status;
import io.lockstep.protocol.CommitUnit;
import io.lockstep.sink.config.TableRouter;
import java.sql.Connection;
import java.sql.SQLException;

/** A stream's two databases, each with an open session. */
public record Move(
    String stream,
    ReplicatedTables replicated,
    Connection source,
    Connection target,
    ConnectionInfo targetAddress) {
  /** Whether the target was the primary before the last cutover. */
  boolean goesBack() throws SQLException {
    // A user's stream may have such a name too, but begins with a load.
    return ReverseNames.turns(stream) > 0
        && mayReadState()
        && Progress.read(target, stream)
            .filter(progress -> progress.applied().generation() == CommitUnit.ADOPTED)
            .isPresent();
  }

  /** Whether the target also has other databases' tables, so that it is no copy of this one. */
  boolean sharesTarget() throws SQLException {
    TableRouter router = replicated.sinkConfig.router();
    return !router.schemas().isEmpty()
        || !router.tables().isEmpty()
        || (mayReadState()
            && Status.all(target).stream()
                .anyMatch(
                    other -> !other.name().equals(stream) && !other.state().equals("fenced")));
  }

  private boolean mayReadState() throws SQLException {
    return Sql.anyTrue(
        target,
        "SELECT true FROM pg_namespace WHERE nspname = 'lockstep' AND has_schema_privilege(oid, 'USAGE')");
  }

  /** Work inside a transaction. */
  interface Work {
    void run() throws SQLException;
  }

  /** Runs work in one transaction of the target. */
  void onTarget(Work work) throws SQLException {
    Sql.execute(target, "BEGIN; SET LOCAL lock_timeout = '30s'");
    try {
      work.run();
      Sql.execute(target, "COMMIT");
    } catch (SQLException | RuntimeException e) {
      Sql.execute(target, "ROLLBACK");
      throw e;
    }
  }
}
