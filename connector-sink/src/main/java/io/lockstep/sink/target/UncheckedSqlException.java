package io.lockstep.sink.target;

import java.sql.SQLException;

/** Carries a failure of the target through code that knows nothing of JDBC. */
public final class UncheckedSqlException extends RuntimeException {
  public UncheckedSqlException(SQLException cause) {
    super(cause);
  }
}
