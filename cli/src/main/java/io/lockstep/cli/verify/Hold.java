package io.lockstep.cli.verify;

import io.lockstep.cli.stream.ReplicatedTables;
import io.lockstep.cli.stream.Status;
import io.lockstep.cli.stream.Vigil;
import io.lockstep.embedded.ConnectionInfo;
import io.lockstep.protocol.Lsn;
import io.lockstep.sink.database.Sql;
import java.sql.Connection;
import java.sql.SQLException;
import java.util.Set;
import java.util.UUID;

/** Keeps a stream standing still. It lapses a few seconds after this process stops renewing it. */
public final class Hold implements AutoCloseable {
  private static final String LEASE = "clock_timestamp() + interval '5 seconds'";
  private static final long POLL_MILLIS = 20;

  private final Connection target;
  private final String stream;
  private final UUID holder = UUID.randomUUID();
  private final Thread renewer = new Thread(this::keepRenewing, "hold");

  /**
   * Stops the stream where it is. Every transaction that the target will have was committed before
   * this returns.
   */
  Hold(ConnectionInfo database, String stream) throws SQLException, InterruptedException {
    this.stream = stream;
    this.target = ReplicatedTables.open(database);
    try {
      Sql.run(
          target,
          "DELETE FROM lockstep.holds WHERE name = ? AND expires < clock_timestamp()",
          stream);
      if (!Sql.holds(
          target,
          "INSERT INTO lockstep.holds VALUES (?, ?, "
              + LEASE
              + ") ON CONFLICT DO NOTHING RETURNING true",
          stream,
          holder)) {
        throw new IllegalStateException(
            "Another lockstep verify or cutover is holding stream '"
                + stream
                + "'. Try again in a few seconds.");
      }
      renewer.setDaemon(true);
      renewer.start();
      await(Set.of("paused"));
    } catch (SQLException | InterruptedException | RuntimeException e) {
      close();
      throw e;
    }
  }

  /** Lets the stream go on to that LSN, and waits until it is there. */
  void moveTo(long lsn) throws SQLException, InterruptedException {
    Sql.run(target, "UPDATE lockstep.holds SET lsn = ? WHERE holder = ?", Lsn.format(lsn), holder);
    await(Set.of("reached", "holding"));
  }

  private void await(Set<String> states) throws SQLException, InterruptedException {
    Vigil vigil = new Vigil();
    for (int polls = 0; !states.contains(state()); polls++) {
      Thread.sleep(POLL_MILLIS);
      if (polls % 50 == 49) {
        Status.read(target, stream).ifPresent(vigil::observe);
      }
    }
  }

  /**
   * The sink's answer. The sink deletes a hold before it goes past it, so this shows that it has
   * not.
   */
  private String state() throws SQLException {
    return Sql.texts(target, "SELECT state FROM lockstep.holds WHERE holder = ?", holder).stream()
        .findFirst()
        .orElseThrow(
            () ->
                new IllegalStateException(
                    "The hold on stream '"
                        + stream
                        + "' lapsed, since this process or its connection stalled. Try again."));
  }

  /** Throws if the stream may have moved since it was stopped. */
  void requireUnbroken() throws SQLException {
    state();
  }

  /** Whether changes from after the LSN are waiting. */
  public boolean holdsChangesBack() throws SQLException {
    return state().equals("holding");
  }

  /** Fences the stream where it stands. */
  public void fence() throws SQLException {
    // The row's lock keeps the sink from letting the hold lapse in between.
    Sql.run(
        target,
        "SELECT lockstep.fence(name) FROM (SELECT name FROM lockstep.holds WHERE holder = ? FOR UPDATE) h",
        holder);
    if (!Status.isFenced(target, stream)) {
      throw new IllegalStateException(
          "The hold on stream '" + stream + "' lapsed, so it was not fenced. Try again.");
    }
  }

  private void keepRenewing() {
    try {
      while (true) {
        Thread.sleep(1_000);
        Sql.run(
            target, "UPDATE lockstep.holds SET expires = " + LEASE + " WHERE holder = ?", holder);
      }
    } catch (InterruptedException | SQLException e) {
      Thread.currentThread().interrupt(); // The hold lapses, which its owner notices.
    }
  }

  @Override
  public void close() throws SQLException {
    renewer.interrupt();
    try (target) {
      if (!target.isClosed()) {
        Sql.run(target, "DELETE FROM lockstep.holds WHERE holder = ?", holder);
      }
    }
  }
}
