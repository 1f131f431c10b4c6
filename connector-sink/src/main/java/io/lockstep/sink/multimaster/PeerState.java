package io.lockstep.sink.multimaster;

import io.lockstep.protocol.ApplyProgress;
import io.lockstep.protocol.CommitUnit;
import io.lockstep.protocol.ServerIdentity;
import io.lockstep.protocol.VersionFloor;
import java.util.OptionalLong;
import org.jspecify.annotations.Nullable;

/**
 * What the stream has said of the node that it comes from. The task's thread writes it, and any
 * thread reads.
 */
public final class PeerState {
  /** A floor, which holds once the target has the unit that carried it. */
  record Promise(CommitUnit carrier, long micros) {}

  private volatile String node = "";
  private volatile @Nullable Promise promise;
  private long run;

  /** Its {@code node.name}, or nothing if the source has none. */
  public String node() {
    return node;
  }

  public void learn(ServerIdentity server) {
    if (server.run() >= run) {
      run = server.run();
      node = server.node();
    }
  }

  public void learn(CommitUnit carrier, VersionFloor floor) {
    if (promise == null) {
      promise = new Promise(carrier, floor.micros());
    }
  }

  /** The floor that has come to hold since the last call, if one has. */
  OptionalLong takeFloor(ApplyProgress committed) {
    Promise made = promise;
    if (made == null || !committed.isAtOrPast(made.carrier().stream(), made.carrier().to())) {
      return OptionalLong.empty();
    }
    promise = null;
    return OptionalLong.of(made.micros());
  }
}
