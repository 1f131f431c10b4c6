package io.lockstep.sink.multimaster;

import io.lockstep.protocol.ApplyProgress;
import io.lockstep.protocol.CommitUnit;
import io.lockstep.protocol.ControlMessage;
import io.lockstep.protocol.ServerIdentity;
import io.lockstep.protocol.VersionFloor;
import io.lockstep.scheduler.regroup.StreamMetadata;
import io.lockstep.sink.apply.StatementPipeline;
import io.lockstep.sink.apply.TransactionHook;
import java.sql.SQLException;
import java.util.OptionalLong;
import org.jspecify.annotations.Nullable;

/**
 * What the stream has said of the node that it comes from, if it comes from one. The task's thread
 * writes it, and any thread reads.
 */
public final class PeerState implements TransactionHook {
  /** A version floor, which holds once the target has the unit that carried it. */
  private record PendingFloor(CommitUnit carrier, long micros) {}

  private final StreamMetadata metadata;
  private volatile @Nullable PendingFloor pending;

  public PeerState(StreamMetadata metadata) {
    this.metadata = metadata;
  }

  /** Its {@code node.name}, or nothing if the source has none. */
  public String node() {
    return metadata.newestServer().map(ServerIdentity::node).orElse("");
  }

  /** Marks the transaction as a peer's, so that this node's own source does not send it back. */
  @Override
  public void afterBegin(StatementPipeline statements) throws SQLException {
    if (!node().isEmpty()) {
      statements.add("SELECT pg_logical_emit_message(true, ?::text, '')", VersionFloor.APPLIED);
    }
  }

  public void accept(CommitUnit carrier, ControlMessage message) {
    if (message instanceof VersionFloor floor && pending == null) {
      pending = new PendingFloor(carrier, floor.micros());
    }
  }

  /** The pending version floor, once the target has committed the unit that carried it. */
  OptionalLong takeFloor(ApplyProgress committed) {
    PendingFloor floor = pending;
    if (floor == null
        || !committed.isAtOrPast(floor.carrier().generation(), floor.carrier().to())) {
      return OptionalLong.empty();
    }
    pending = null;
    return OptionalLong.of(floor.micros());
  }
}
