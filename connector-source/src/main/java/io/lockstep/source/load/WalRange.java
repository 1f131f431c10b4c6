package io.lockstep.source.load;

import io.lockstep.postgres.jdbc.Sessions;
import io.lockstep.source.config.SourceConfig;
import io.lockstep.source.wal.ReplicationSlot;
import io.lockstep.source.wal.WalMessage;
import io.lockstep.source.wal.WalStream;
import java.sql.Connection;
import java.sql.SQLException;
import java.time.Duration;

/** The transactions that committed between two snapshots, read from the slot without moving it. */
record WalRange(SourceConfig config, Connection connection, long from, long to) {
  void read(WalMessage.Handler handler) throws SQLException, InterruptedException {
    ReplicationSlot slot = new ReplicationSlot(config, connection);
    slot.awaitRelease(Duration.ofSeconds(30));
    try (Sessions sessions = config.sessions();
        WalStream wal = WalStream.open(sessions, config.withoutStreaming(), from, 0, () -> 0)) {
      boolean inTransaction = false;
      for (long reached = from; reached < to; ) {
        WalMessage message = wal.read();
        if (message instanceof WalMessage.Begin begin) {
          reached = begin.commitLsn();
          inTransaction = true;
        } else if (message instanceof WalMessage.Commit commit) {
          reached = commit.endLsn();
          inTransaction = false;
        } else if (message instanceof WalMessage.KeepAlive keepAlive) {
          reached = inTransaction ? reached : keepAlive.lsn();
        } else if (message != null) {
          handler.accept(message);
        }
        if (Thread.interrupted()) {
          throw new InterruptedException();
        }
      }
    }
    slot.awaitRelease(Duration.ofSeconds(30));
  }
}
