package io.lockstep.protocol;

import java.util.Map;

/**
 * The server that a run reads from. A run says this first.
 *
 * @param forks for each earlier timeline, the LSN at which this one's history left it
 * @param node its {@code node.name}, or nothing
 */
public record ServerIdentity(
    long run, String system, long timeline, Map<Long, Long> forks, String node)
    implements ControlMessage {
  public ServerIdentity(long run, String system, long timeline, Map<Long, Long> forks) {
    this(run, system, timeline, forks, "");
  }

  public ServerIdentity named(String name) {
    return new ServerIdentity(run, system, timeline, forks, name);
  }

  /** Whether this server has the same WAL as {@code other} had, before {@code lsn}. */
  public boolean sharesHistory(ServerIdentity other, long lsn) {
    if (!system.equals(other.system)) {
      return false;
    }
    Long fork = timeline > other.timeline ? forks.get(other.timeline) : other.forks.get(timeline);
    return timeline == other.timeline || (fork != null && lsn <= fork);
  }
}
