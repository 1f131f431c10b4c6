package io.lockstep.scheduler.synchronous;

import java.util.List;
import java.util.Set;

/**
 * The rounds between two positions, which a node finishes in one transaction. There may be none.
 *
 * @param heartbeatMicros the time of the node's last heartbeat before their end, or 0
 */
public record Rounds(
    LogPosition from,
    LogPosition to,
    List<Proposal> committed,
    List<Proposal> dropped,
    long heartbeatMicros) {
  public long count() {
    return to.round() - from.round();
  }

  public List<Long> committedIds() {
    return committed.stream().map(Proposal::id).toList();
  }

  /**
   * The proposals to apply, given those that their own sessions have committed here. So a
   * transaction that died after its yes is applied like a peer's.
   */
  public List<Proposal> lacking(Set<Long> committedHere) {
    return committed.stream().filter(proposal -> !committedHere.contains(proposal.id)).toList();
  }
}
