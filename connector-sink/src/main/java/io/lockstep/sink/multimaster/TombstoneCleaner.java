package io.lockstep.sink.multimaster;

import io.lockstep.postgres.jdbc.Sql;
import io.lockstep.sink.config.SinkConfig;
import io.lockstep.sink.pipeline.MaintenanceJob;
import io.lockstep.sink.pipeline.Pipeline;
import io.lockstep.sink.pipeline.PipelineState;
import java.sql.Connection;
import java.sql.SQLException;
import java.util.OptionalLong;

/**
 * Drops the versions of deleted rows once no older change can come from any peer. It uses the
 * control connection.
 */
public final class TombstoneCleaner implements MaintenanceJob {
  private static final int ROWS = 10_000;
  private static final int MOST_ROUNDS = 10;

  private final Connection connection;
  private final SinkConfig config;
  private final String stream;
  private final PeerState peer;
  private final PipelineState state;

  public TombstoneCleaner(Pipeline.Context context, PeerState peer) {
    this.connection = context.store().connection();
    this.config = context.config();
    this.stream = context.store().stream();
    this.peer = peer;
    this.state = context.state();
  }

  /**
   * Sets the stream's version floor to zero if it has none, so that no sink drops a tombstone
   * before this peer has passed it.
   */
  @Override
  public void prepare() throws SQLException {
    Sql.run(
        connection,
        "UPDATE lockstep.streams SET floor = 0 WHERE name = ? AND floor IS NULL",
        stream);
  }

  @Override
  public void run() throws SQLException {
    OptionalLong floor = peer.takeFloor(state.committed());
    if (floor.isEmpty() || !RowVersionStore.areKept(connection)) {
      return;
    }
    Sql.run(
        connection,
        "UPDATE lockstep.streams SET floor = ? WHERE name = ?",
        floor.getAsLong(),
        stream);
    // This node's own clock must have passed a tombstone too, or its next insert could be older.
    long oldestKept =
        Sql.number(
                connection,
                "SELECT least(min(floor), (extract(epoch FROM clock_timestamp()) * 1000000)::bigint) FROM lockstep.streams")
            - config.tombstoneMillis() * 1_000;
    for (String table :
        Sql.texts(
            connection,
            "SELECT versions FROM lockstep.versioned JOIN pg_class c ON c.oid = versions")) {
      String delete =
          "WITH gone AS (DELETE FROM "
              + table
              + " WHERE ctid = ANY (ARRAY(SELECT ctid FROM "
              + table
              + " WHERE lockstep_buried < ? AND lockstep_carried = '' LIMIT "
              + ROWS
              + " FOR UPDATE SKIP LOCKED)) RETURNING 1) SELECT count(*) = "
              + ROWS
              + " FROM gone";
      int rounds = 1;
      while (Sql.anyTrue(connection, delete, oldestKept) && rounds < MOST_ROUNDS) {
        rounds++;
      }
    }
  }
}
