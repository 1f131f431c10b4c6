package io.lockstep.protocol;

import java.util.Map;

/**
 * The server that an epoch reads from. It is the epoch's first control message.
 *
 * @param forks for each earlier timeline, the LSN at which this one's history left it
 * @param node its {@code node.name}, or nothing
 * @param upgraded for each system that pg_upgrade has replaced, the LSN by which its WAL had ended
 * @param foreignTopics whether the epoch writes unstamped records for other consumers, and the
 *     sink's only to Lockstep's own topics
 */
public record ServerIdentity(
    long epoch,
    String system,
    long timeline,
    Map<Long, Long> forks,
    String node,
    Map<String, Long> upgraded,
    boolean foreignTopics)
    implements ControlMessage {
  public ServerIdentity(long epoch, String system, long timeline, Map<Long, Long> forks) {
    this(epoch, system, timeline, forks, "", Map.of(), false);
  }

  public ServerIdentity named(String name) {
    return new ServerIdentity(epoch, system, timeline, forks, name, upgraded, foreignTopics);
  }

  public ServerIdentity upgradedFrom(Map<String, Long> systems) {
    return new ServerIdentity(epoch, system, timeline, forks, node, systems, foreignTopics);
  }

  public ServerIdentity withForeignTopics(boolean has) {
    return new ServerIdentity(epoch, system, timeline, forks, node, upgraded, has);
  }

  /** Whether this server has the same WAL as {@code other} had, before {@code lsn}. */
  public boolean sharesHistory(ServerIdentity other, long lsn) {
    if (!system.equals(other.system)) {
      Long end =
          upgraded.containsKey(other.system)
              ? upgraded.get(other.system)
              : other.upgraded.get(system);
      return end != null && lsn <= end;
    }
    Long fork = timeline > other.timeline ? forks.get(other.timeline) : other.forks.get(timeline);
    return timeline == other.timeline || (fork != null && lsn <= fork);
  }
}
