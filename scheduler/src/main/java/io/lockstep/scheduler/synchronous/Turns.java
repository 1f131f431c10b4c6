package io.lockstep.scheduler.synchronous;

import java.util.Collection;
import java.util.HashSet;
import java.util.Set;
import org.jspecify.annotations.Nullable;

/**
 * Says when a node claims. The node with the oldest open proposal goes next, and one that lets its
 * turn pass is skipped until a claim of its own appears. This affects only speed.
 */
final class Turns {
  private static final long TURN_MILLIS = 100;
  private static final long REPEAT_MILLIS = 1_000;

  private final String node;
  private final Set<String> skipped = new HashSet<>();
  private @Nullable String awaited;
  private long awaitedSince;
  private long nextClaimMillis = Long.MIN_VALUE;

  Turns(String node) {
    this.node = node;
  }

  void heardFrom(String claimant) {
    skipped.remove(claimant);
  }

  void roundFinished() {
    awaited = null;
    nextClaimMillis = Long.MIN_VALUE;
  }

  void claimed(long nowMillis) {
    nextClaimMillis = nowMillis + REPEAT_MILLIS;
  }

  /**
   * Whether this node should claim now. With nobody left to wait for, it does so only if {@code
   * hasExpired}.
   */
  boolean isDue(Collection<Proposal> open, boolean hasExpired, long nowMillis) {
    if (nowMillis < nextClaimMillis) {
      return false;
    }
    for (Proposal proposal : open) {
      if (!proposal.isWhole() || skipped.contains(proposal.node)) {
        continue;
      } else if (proposal.node.equals(node)) {
        return true;
      } else if (!proposal.node.equals(awaited)) {
        awaited = proposal.node;
        awaitedSince = nowMillis;
      }
      if (nowMillis - awaitedSince < TURN_MILLIS) {
        return false;
      }
      skipped.add(proposal.node);
    }
    return hasExpired;
  }
}
