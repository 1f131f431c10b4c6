package io.lockstep.scheduler.regroup;

import io.lockstep.protocol.ApplyProgress;
import io.lockstep.protocol.CommitUnit;
import java.util.List;

/**
 * Part or all of one unit, in order. Most units are one chunk, both first and last. A large unit is
 * several, and is abandoned if another first chunk comes before its last.
 *
 * @param from the progress before the unit
 * @param millis when Kafka's producer took its last record, or 0
 */
public record Chunk(
    CommitUnit unit,
    ApplyProgress from,
    List<? extends Payload> payloads,
    long bytes,
    long millis,
    boolean first,
    boolean last) {
  /** The progress after the whole unit. */
  public ApplyProgress to() {
    return from.after(unit);
  }
}
