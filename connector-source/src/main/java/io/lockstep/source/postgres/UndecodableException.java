package io.lockstep.source.postgres;

import java.sql.SQLException;

/** The WAL sender has met something that it will fail on at every attempt. */
public final class UndecodableException extends SQLException {
  private UndecodableException(SQLException cause) {
    super(cause.getMessage(), cause.getSQLState(), cause);
  }

  /**
   * This, for a publication that was missing at the time or a value that is not valid text; or else
   * the error itself.
   */
  static SQLException orSame(SQLException error) {
    String state = Sql.state(error);
    return state.equals("42704") || state.startsWith("22")
        ? new UndecodableException(error)
        : error;
  }
}
