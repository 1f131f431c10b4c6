package io.lockstep.cli.verify;

import io.lockstep.cli.terminal.CommandException;
import io.lockstep.postgres.jdbc.ConnectionInfo;
import io.lockstep.postgres.jdbc.Sql;
import io.lockstep.postgres.snapshot.ParallelSnapshotReader;
import io.lockstep.postgres.synchronous.NodeIdentity;
import java.sql.SQLException;
import java.time.Duration;
import java.util.Optional;

/**
 * Takes a snapshot of one synchronous node at the end of a round, and brings a held peer to the
 * same round.
 */
final class NodeSnapshot {
  /** The held node commits nothing meanwhile. */
  private static final Duration MOST_WAIT = Duration.ofSeconds(5);

  /** A row in commits is a transaction of a round that the node has yet to finish. */
  private static final String OFFSET =
      "SELECT next_offset FROM lockstep.rounds WHERE NOT EXISTS (TABLE lockstep.commits) AND next_offset >= ?";

  private NodeSnapshot() {}

  static ParallelSnapshotReader take(
      ConnectionInfo from,
      ConnectionInfo held,
      String stream,
      int jobs,
      Duration lockTimeout,
      Hold hold)
      throws SQLException, InterruptedException {
    if (!NodeIdentity.exists(from)
        || from.query("SELECT 1 FROM lockstep.progress WHERE name = ?", stream).isEmpty()) {
      throw new CommandException(
          "The target is a synchronous node of stream '%s', and the source is none. If nothing is writing, pass --no-hold."
              .formatted(stream));
    }
    long least = Long.parseLong(held.query("SELECT next_offset FROM lockstep.rounds").get(0));
    for (long deadline = System.nanoTime() + MOST_WAIT.toNanos();
        System.nanoTime() - deadline < 0;
        Thread.sleep(10)) {
      ParallelSnapshotReader snapshot =
          ParallelSnapshotReader.open(from.sessions(lockTimeout), null, jobs);
      try {
        Optional<Long> offset =
            Sql.first(snapshot.connection(), OFFSET, row -> row.getLong(1), least);
        if (offset.isPresent()) {
          hold.moveTo(offset.get());
          return snapshot;
        }
      } catch (SQLException | InterruptedException | RuntimeException e) {
        snapshot.close();
        throw e;
      }
      snapshot.close();
    }
    throw new CommandException(
        "The source node is behind the target. Check it with lockstep status, or swap --source and --target.");
  }
}
