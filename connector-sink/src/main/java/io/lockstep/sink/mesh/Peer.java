package io.lockstep.sink.mesh;

import io.lockstep.protocol.Cursor;
import io.lockstep.protocol.Floor;
import io.lockstep.protocol.Origin;
import io.lockstep.protocol.Unit;
import java.util.OptionalLong;
import org.jspecify.annotations.Nullable;

/**
 * What the stream has said of the node that it comes from. The task's thread writes it, and any
 * thread reads.
 */
public final class Peer {
  /** A floor, which holds once the target has the unit that carried it. */
  record Promise(Unit carrier, long micros) {}

  private volatile String node = "";
  private volatile @Nullable Promise promise;
  private long run;

  /** Its {@code node.name}, or nothing if the source has none. */
  public String node() {
    return node;
  }

  public void learn(Origin origin) {
    if (origin.run() >= run) {
      run = origin.run();
      node = origin.node();
    }
  }

  public void learn(Unit carrier, Floor floor) {
    if (promise == null) {
      promise = new Promise(carrier, floor.micros());
    }
  }

  /** The floor that has come to hold since the last call, if one has. */
  OptionalLong takeFloor(Cursor committed) {
    Promise made = promise;
    if (made == null || !committed.isAtOrPast(made.carrier().stream(), made.carrier().to())) {
      return OptionalLong.empty();
    }
    promise = null;
    return OptionalLong.of(made.micros());
  }
}
