package io.lockstep.sink.table;

import io.lockstep.protocol.Lsn;
import io.lockstep.protocol.Unit;
import io.lockstep.scheduler.Change;
import io.lockstep.sink.database.SqlErrors;
import java.sql.SQLException;

/**
 * A unit cannot be applied until somebody acts. The message has the table, the cause and the
 * remedy.
 */
public final class Refusal extends RuntimeException {
  private final transient Unit unit;

  public Refusal(Change change, String causeAndRemedy) {
    this(change.unit(), " to table " + change.table().name() + ": " + causeAndRemedy);
  }

  public Refusal(Unit unit, String rest) {
    super("Cannot apply " + unit.describe() + rest);
    this.unit = unit;
  }

  /** The target turned a change down. */
  public static Refusal of(Change change, SQLException e) {
    String state = SqlErrors.state(e);
    String remedy =
        state.equals(SqlErrors.NOT_PERMITTED)
            ? "Grant the sink's role what it lacks (DDL needs the table's owner, and row security needs BYPASSRLS)"
            : SqlErrors.isOutOfLocks(e)
                ? "Raise max_locks_per_transaction on the target"
                : state.equals(SqlErrors.TOO_MANY_ROWS)
                    ? "Remove the target's extra rows with that key"
                    : state.startsWith("22")
                        ? "Make the target's type accept the source's value, as by ALTER TYPE ... ADD VALUE"
                        : state.startsWith("23")
                            ? "Change the target's rows, partitions or constraints so that they accept the source's row"
                            : "Mend this on the target";
    return new Refusal(
        change,
        SqlErrors.describe(e)
            + ". "
            + remedy
            + ", and restart the task."
            + skipHint(change.unit()));
  }

  public static String skipHint(Unit unit) {
    return unit.kind() == Unit.Kind.TRANSACTION
        ? " To leave the whole transaction out, set skip.transactions="
            + Lsn.format(unit.commitLsn())
            + "."
        : "";
  }

  public Unit unit() {
    return unit;
  }
}
