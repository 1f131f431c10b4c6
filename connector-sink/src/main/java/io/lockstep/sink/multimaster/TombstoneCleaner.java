package io.lockstep.sink.multimaster;

import io.lockstep.postgres.jdbc.Sql;
import io.lockstep.protocol.ApplyProgress;
import io.lockstep.sink.config.SinkConfig;
import java.sql.Connection;
import java.sql.SQLException;
import java.util.OptionalLong;

/**
 * Drops the versions of deleted rows once no older change can come from any peer. It uses the
 * control connection.
 */
public final class TombstoneCleaner {
  private static final int ROWS = 10_000;
  private static final int MOST_ROUNDS = 10;

  private final Connection connection;
  private final SinkConfig config;
  private final String stream;
  private final PeerState peer;

  public TombstoneCleaner(Connection control, SinkConfig config, String stream, PeerState peer)
      throws SQLException {
    this.connection = control;
    this.config = config;
    this.stream = stream;
    this.peer = peer;
    if (config.latestWins()) {
      Sql.run(
          connection,
          "UPDATE lockstep.streams SET floor = 0 WHERE name = ? AND floor IS NULL",
          stream);
    }
  }

  public void sweep(ApplyProgress committed) throws SQLException {
    OptionalLong floor = config.latestWins() ? peer.takeFloor(committed) : OptionalLong.empty();
    if (floor.isEmpty() || !RowVersionStore.areKept(connection)) {
      return;
    }
    Sql.run(
        connection,
        "UPDATE lockstep.streams SET floor = ? WHERE name = ?",
        floor.getAsLong(),
        stream);
    // This node's own clock must have passed a tombstone too, or its next insert could be older.
    long horizon =
        Sql.query(
                    connection,
                    "SELECT least(min(floor), (extract(epoch FROM clock_timestamp()) * 1000000)::bigint) FROM lockstep.streams",
                    row -> row.getLong(1))
                .get(0)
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
      while (Sql.holds(connection, delete, horizon) && rounds < MOST_ROUNDS) {
        rounds++;
      }
    }
  }
}
