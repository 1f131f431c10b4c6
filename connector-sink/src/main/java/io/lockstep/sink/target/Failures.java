package io.lockstep.sink.target;

import static java.util.Objects.requireNonNull;

import io.lockstep.postgres.jdbc.SqlErrors;
import io.lockstep.scheduler.recovery.Failure;
import io.lockstep.scheduler.regroup.BrokenStreamException;
import java.sql.SQLException;

/** Classifies what the sink's threads catch, for the recovery policy. */
public final class Failures {
  private Failures() {}

  public static Failure of(Throwable thrown) {
    if (thrown instanceof UncheckedSqlException) {
      return of(requireNonNull(thrown.getCause()));
    } else if (thrown instanceof SQLException e) {
      // The database may be in the middle of a restore.
      return SqlErrors.isTransient(e) || SqlErrors.culprit(e) == SqlErrors.Culprit.DATABASE
          ? new Failure.Transient(
              SqlErrors.describe(e), remedy(e), SqlErrors.state(e).equals(SqlErrors.DEADLOCK))
          : new Failure.Rejected(SqlErrors.describe(e));
    } else if (thrown instanceof WaitingException e) {
      return new Failure.Waiting(e.awaited());
    } else if (thrown instanceof CannotApplyException e) {
      return new Failure.Refused(e.unit(), requireNonNull(e.getMessage()));
    }
    return thrown instanceof BrokenStreamException
        ? new Failure.Fatal(requireNonNull(thrown.getMessage()), null)
        : new Failure.Fatal("The sink failed: " + thrown, thrown);
  }

  /** What to do if a transient error does not pass. */
  private static String remedy(SQLException e) {
    return switch (SqlErrors.state(e)) {
      case "53100" -> "Make room on the target's disk.";
      case "53300" ->
          "Lower apply.workers, or raise the connection limit of the role, the database or the server.";
      case "25006" -> "Make the target writable, or point connection.url at its primary.";
      default -> "If that lasts, check the target and its log.";
    };
  }
}
