package io.lockstep.sink.target;

import io.lockstep.postgres.jdbc.SqlErrors;
import io.lockstep.protocol.CommitUnit;
import io.lockstep.protocol.Lsn;
import io.lockstep.scheduler.batch.Change;
import java.sql.SQLException;

/**
 * A unit cannot be applied until somebody acts. The message has the table, the cause and the
 * remedy.
 */
public final class CannotApplyException extends RuntimeException {
  private final transient CommitUnit unit;

  public CannotApplyException(Change change, String causeAndRemedy) {
    this(change.unit(), " to table " + change.table().name() + ": " + causeAndRemedy);
  }

  public CannotApplyException(CommitUnit unit, String rest) {
    super("Cannot apply " + unit.describe() + rest);
    this.unit = unit;
  }

  /** The target turned a change down. */
  public static CannotApplyException of(Change change, SQLException e) {
    return new CannotApplyException(
        change,
        "%s. %s, and restart the task.%s"
            .formatted(SqlErrors.describe(e), remedy(e), skipHint(change.unit())));
  }

  private static String remedy(SQLException e) {
    String state = SqlErrors.state(e);
    if (SqlErrors.isOutOfLocks(e)) {
      return "Raise max_locks_per_transaction on the target";
    } else if (state.startsWith("22")) {
      return "Make the target's type accept the source's value, as by ALTER TYPE ... ADD VALUE";
    } else if (state.startsWith("23")) {
      return "Change the target's rows, partitions or constraints so that they accept the source's row";
    }
    return switch (state) {
      case SqlErrors.NOT_PERMITTED ->
          "Grant the sink's role what it lacks (DDL needs the table's owner, and row security needs BYPASSRLS)";
      case SqlErrors.TOO_MANY_ROWS -> "Remove the target's extra rows with that key";
      case "42P01", "42704", "42883" -> "Create that on the target as it is on the source";
      case "0A000", "2BP01" ->
          "Drop what depends on it on the target, such as a view or a foreign key, and create that again afterwards";
      default -> "Mend this on the target";
    };
  }

  /**
   * The error for a row that violates a constraint other than the key. The source has probably
   * dropped that constraint, or never had it.
   */
  public static CannotApplyException of(
      Change change, SQLException e, String kind, String dropSql) {
    return new CannotApplyException(
        change,
        kind
            + SqlErrors.describe(e)
            + ". If the source has that constraint too, mend the target's rows."
            + skipHint(change.unit())
            + " If the source has dropped it, run this on the target, and restart the task:\n"
            + dropSql
            + ";");
  }

  public static String skipHint(CommitUnit unit) {
    return unit.kind() == CommitUnit.Kind.TRANSACTION
        ? " To leave the whole transaction out, set skip.transactions=%s."
            .formatted(Lsn.format(unit.commitLsn()))
        : "";
  }

  public CommitUnit unit() {
    return unit;
  }
}
