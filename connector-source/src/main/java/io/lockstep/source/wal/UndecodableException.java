package io.lockstep.source.wal;

import io.lockstep.postgres.jdbc.SqlErrors;
import java.sql.SQLException;

/** The WAL sender cannot decode part of the WAL, and would fail there at every retry. */
public final class UndecodableException extends SQLException {
  private final boolean mayBeMessage;

  private UndecodableException(SQLException cause, boolean mayBeMessage) {
    super(cause.getMessage(), cause.getSQLState(), cause);
    this.mayBeMessage = mayBeMessage;
  }

  /**
   * Wraps an error about a publication that was missing at that LSN, invalid text, or a logical
   * message that is too long in UTF-8. Returns any other error unchanged.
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
