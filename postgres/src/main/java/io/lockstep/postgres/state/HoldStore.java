package io.lockstep.postgres.state;

import io.lockstep.postgres.jdbc.Sql;
import io.lockstep.protocol.Lsn;
import java.sql.Connection;
import java.sql.SQLException;
import java.util.Locale;
import java.util.Optional;
import java.util.UUID;

/**
 * Both sides of a hold, by which {@code verify} and {@code cutover} make a sink stand still. The
 * holder inserts a row in {@code lockstep.holds} and keeps renewing it. The sink reads the row, and
 * writes its {@link State} back. It deletes a row that has expired before it goes on, so a holder
 * that still finds its row knows that the stream has not moved.
 */
public final class HoldStore {
  /** The sink's answer. The table has these names in lower case. */
  public enum State {
    /** The sink has not seen the hold yet. */
    ASKED,
    /** It applies nothing past the hold's LSN, but may not have got there. */
    PAUSED,
    /** It is at the LSN, and no later row change has come. */
    REACHED,
    /** It is at the LSN, and later row changes are waiting. */
    HOLDING
  }

  /** A hold, as the sink reads it. An LSN of 0 means wherever the stream is now. */
  public record Hold(String holder, long lsn, State state) {}

  private static final String LEASE = "clock_timestamp() + interval '5 seconds'";

  private final Connection connection;
  private final String stream;
  private final UUID holder = UUID.randomUUID();

  /** Creates a new holder's side of a hold. The sink uses the static methods. */
  public HoldStore(Connection connection, String stream) {
    this.connection = connection;
    this.stream = stream;
  }

  /** For the sink: deletes a hold that has expired, and returns the one in force. */
  public static Optional<Hold> current(ProgressStore store) throws SQLException {
    return Sql.first(
        store.connection(),
        """
        WITH lapsed AS (DELETE FROM lockstep.holds WHERE name = ? AND expires < clock_timestamp() RETURNING name)
        SELECT holder, coalesce(lsn, '0/0'), upper(state COLLATE "C") FROM lockstep.holds WHERE name = ? AND NOT EXISTS (TABLE lapsed)""",
        row ->
            new Hold(
                row.getString(1), Lsn.parse(row.getString(2)), State.valueOf(row.getString(3))),
        store.stream(),
        store.stream());
  }

  public static void answer(ProgressStore store, Hold hold, State state) throws SQLException {
    if (state != hold.state()) {
      store.updateIfOwner(
          "UPDATE lockstep.holds t SET state = ? WHERE holder = ?",
          state.name().toLowerCase(Locale.ROOT),
          hold.holder());
    }
  }

  /** Asks the sink to stop where it is. Returns false if somebody else holds the stream. */
  public boolean request() throws SQLException {
    Sql.run(
        connection,
        "DELETE FROM lockstep.holds WHERE name = ? AND expires < clock_timestamp()",
        stream);
    return Sql.anyTrue(
        connection,
        "INSERT INTO lockstep.holds VALUES (?, ?, %s) ON CONFLICT DO NOTHING RETURNING true"
            .formatted(LEASE),
        stream,
        holder);
  }

  public void renew() throws SQLException {
    Sql.run(
        connection, "UPDATE lockstep.holds SET expires = " + LEASE + " WHERE holder = ?", holder);
  }

  public void moveTo(long lsn) throws SQLException {
    Sql.run(
        connection, "UPDATE lockstep.holds SET lsn = ? WHERE holder = ?", Lsn.format(lsn), holder);
  }

  /** The sink's answer, unless the hold has expired. */
  public Optional<State> state() throws SQLException {
    return Sql.first(
        connection,
        "SELECT state FROM lockstep.holds WHERE holder = ?",
        row -> State.valueOf(row.getString(1).toUpperCase(Locale.ROOT)),
        holder);
  }

  /**
   * Fences the stream, unless the hold has expired. The row's lock keeps the sink from deleting it
   * meanwhile.
   */
  public void fence() throws SQLException {
    Sql.run(
        connection,
        "SELECT lockstep.fence(name) FROM (SELECT name FROM lockstep.holds WHERE holder = ? FOR UPDATE) h",
        holder);
  }

  public void release() throws SQLException {
    Sql.run(connection, "DELETE FROM lockstep.holds WHERE holder = ?", holder);
  }
}
