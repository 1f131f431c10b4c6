package io.lockstep.source.wal;

import io.lockstep.postgres.jdbc.SqlErrors;
import java.sql.SQLException;

/** The WAL sender has met something that it will fail on at every attempt. */
public final class UndecodableException extends SQLException {
  private final boolean mayBeMessage;

  private UndecodableException(SQLException cause, boolean mayBeMessage) {
    super(cause.getMessage(), cause.getSQLState(), cause);
    this.mayBeMessage = mayBeMessage;
  }

  /**
   * This, for a publication that was missing at the time, text that is not valid, or a logical
   * message that is too long in UTF-8; or else the error itself.
   */
  static SQLException orSame(SQLException error, boolean withMessages) {
    String state = SqlErrors.state(error);
    if (state.equals("42704")) {
      return new UndecodableException(error, false);
    }
    return state.startsWith("22") || (withMessages && state.equals("54000"))
        ? new UndecodableException(error, withMessages)
        : error;
  }

  /** Whether a stream with no logical messages could get past it. */
  public boolean mayBeMessage() {
    return mayBeMessage;
  }
}
