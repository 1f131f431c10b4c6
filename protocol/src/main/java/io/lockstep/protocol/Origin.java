package io.lockstep.protocol;

import java.util.Map;

/**
 * The server that a run reads from. A run says this first.
 *
 * @param forks for each earlier timeline, the LSN at which this one's history left it
 */
public record Origin(long run, String system, long timeline, Map<Long, Long> forks)
    implements Message {

  /** Whether this server has the same WAL as {@code other} had, before {@code lsn}. */
  public boolean sharesHistory(Origin other, long lsn) {
    if (!system.equals(other.system)) {
      return false;
    }
    Long fork = timeline > other.timeline ? forks.get(other.timeline) : other.forks.get(timeline);
    return timeline == other.timeline || (fork != null && lsn <= fork);
  }
}
