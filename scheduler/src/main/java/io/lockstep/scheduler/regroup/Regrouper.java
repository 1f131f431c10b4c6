package io.lockstep.scheduler.regroup;

import static java.util.Objects.requireNonNull;
import static java.util.Objects.requireNonNullElse;

import io.lockstep.protocol.ApplyProgress;
import io.lockstep.protocol.CommitUnit;
import io.lockstep.protocol.DeliveryWatermark;
import io.lockstep.protocol.KafkaPartition;
import io.lockstep.protocol.RecordType;
import io.lockstep.protocol.Stamp;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.NavigableMap;
import java.util.Set;
import java.util.TreeMap;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * Releases each unit once, in order, from records that arrive in any interleaving and any number of
 * times. One thread owns it, and hands in the time.
 *
 * <p>Kafka is the buffer. Past half of the budget, partitions that are ahead pause; past all of it,
 * records are dropped, to be read again when they are needed.
 *
 * <p>After a source restart several epochs hold the same units, and nothing says which of them has
 * a given unit whole. Any epoch may supply the next unit, but only the <i>followed</i> one keeps
 * its records under pressure. On a stall every partition is resumed, since the needed record may
 * come after a dead epoch's last ones, and the epochs that may have it are followed in turn, with
 * growing timeouts. No epoch is dropped for being older: a replaced task may be the one that
 * survived.
 *
 * <p>A later epoch sees a later catalog, so it may leave out a table's rows that an earlier one
 * still sends. The earlier epoch's units would then build on rows that the target lacks. So an
 * overtaken epoch supplies a unit only after a long stall.
 */
public final class Regrouper {
  private static final long STALL_MILLIS = 1_000;

  /** The newest epoch is almost always the live one, so it is waited for this many times longer. */
  private static final int NEWEST_EPOCH_WAIT_FACTOR = 5;

  private static final long OVERTAKEN_EPOCH_MILLIS = 30_000;

  private final long budget;
  private final ReleasePosition released;
  private final GapDetector gaps;
  private final NavigableMap<Long, EpochBuffer> epochs = new TreeMap<>();

  /** The offset that the consumer will deliver next. */
  private final Map<KafkaPartition, Long> readTo;

  private @Nullable EpochBuffer followed;
  private boolean insideUnit;
  private boolean progressed = true;
  private long stalledSince;
  private long followedSince;
  private int turnsTaken;
  private boolean takesOvertaken;

  /**
   * Starts from where the target is.
   *
   * @param mayReplace whether a newer generation may replace one whose load has finished
   */
  public Regrouper(Checkpoint start, StreamMetadata metadata, long budget, boolean mayReplace) {
    this.budget = budget;
    this.released = new ReleasePosition(start.progress(), metadata, mayReplace);
    this.gaps = new GapDetector(released);
    this.readTo = new HashMap<>(start.offsets());
  }

  public void offer(StampedRecord record) {
    CommitUnit unit = record.stamp().unit();
    readTo.put(record.partition(), record.offset() + 1);
    if (record.stamp().op() == RecordType.EXTRA || released.isBehind(unit)) {
      return;
    }
    EpochBuffer epoch = followed;
    if (epoch == null || epoch.id != unit.epoch()) {
      epoch =
          epochs.computeIfAbsent(unit.epoch(), id -> new EpochBuffer(unit, released, budget / 8));
      followed = requireNonNullElse(followed, epoch);
    }
    epoch.add(record);
    if (bytes() > budget) {
      evict();
    }
  }

  /** Takes note of a watermark that came in a record of that unit. */
  public void offer(CommitUnit carrier, DeliveryWatermark watermark) {
    gaps.note(carrier, watermark);
  }

  /** Takes note that the consumer has passed everything before this offset, delivered or not. */
  public void passed(KafkaPartition partition, long offset) {
    readTo.merge(partition, offset, Math::max);
  }

  private void evict() {
    EpochBuffer kept = requireNonNull(followed);
    for (EpochBuffer epoch : epochs.values()) {
      if (epoch.id != kept.id) {
        epoch.dropAll();
      }
    }
    progressed |= kept.assemble();
    kept.trimTo(budget * 3 / 4);
  }

  /** The next chunk, or null if its records have yet to come. */
  public @Nullable Chunk poll() {
    if (followed == null) {
      return null;
    }
    progressed |= followed.assemble();
    if (mayRelease(followed)) {
      return release(followed);
    }
    if (epochs.size() > 1 && !insideUnit) {
      for (EpochBuffer epoch : epochs.descendingMap().values()) {
        epoch.assemble();
        if (mayRelease(epoch)) {
          return release(epoch);
        }
      }
    }
    return null;
  }

  private boolean mayRelease(EpochBuffer epoch) {
    return epoch.isReady() && (takesOvertaken || !released.isOvertaken(epoch.id));
  }

  private Chunk release(EpochBuffer epoch) {
    Chunk chunk = epoch.release();
    progressed = true;
    insideUnit = !chunk.last();
    if (insideUnit || epoch.id > requireNonNull(followed).id) {
      followed = epoch;
    }
    if (chunk.last()) {
      pass(chunk.unit());
    }
    return chunk;
  }

  /**
   * Says what to read next. Call it after each round of offers and polls.
   *
   * @throws BrokenStreamException if the next unit is proven never to come
   */
  public FlowControl controlFlow(long nowMillis) {
    boolean waitingForTaker = false;
    for (EpochBuffer epoch : epochs.values()) {
      boolean isFollowed = epoch.equals(followed);
      progressed |= epoch.assemble() && isFollowed;
      waitingForTaker |= mayRelease(epoch) && (isFollowed || !insideUnit);
    }
    epochs.values().removeIf(epoch -> !epoch.equals(followed) && epoch.isSpent());
    if (progressed || waitingForTaker) {
      progressed = false;
      stalledSince = nowMillis;
      followedSince = nowMillis;
    }
    takesOvertaken |= nowMillis - stalledSince >= OVERTAKEN_EPOCH_MILLIS;
    boolean stalled = nowMillis - stalledSince >= STALL_MILLIS;
    if (stalled) {
      lookElsewhere(nowMillis);
    }
    return followed == null
        ? new FlowControl(Set.of(), Map.of())
        : controlFlow(followed, stalled, waitingForTaker);
  }

  private void lookElsewhere(long nowMillis) {
    EpochBuffer current = followed;
    EpochBuffer other = current == null ? null : nextCandidate(current);
    if (other == null || turnsTaken > epochs.size()) {
      gaps.check(epochs, readTo, nowMillis - stalledSince);
    }
    if (current == null || other == null) {
      return;
    }
    long timeout =
        (STALL_MILLIS << Math.min(turnsTaken / epochs.size(), 20))
            * (current.id > other.id ? NEWEST_EPOCH_WAIT_FACTOR : 1);
    if (nowMillis - followedSince >= timeout) {
      if (insideUnit) {
        current.dropAll();
        insideUnit = false;
      }
      followed = other;
      followedSince = nowMillis;
      turnsTaken++;
    }
  }

  /** The next newer epoch that may have the next unit, or else the oldest. */
  private @Nullable EpochBuffer nextCandidate(EpochBuffer current) {
    return Stream.concat(
            epochs.tailMap(current.id, false).values().stream(),
            epochs.headMap(current.id, false).values().stream())
        .filter(EpochBuffer::isCandidate)
        .findFirst()
        .orElse(null);
  }

  private FlowControl controlFlow(EpochBuffer epoch, boolean stalled, boolean waitingForTaker) {
    boolean crowded = bytes() > budget / 2;
    if (crowded && waitingForTaker) {
      return new FlowControl(Set.copyOf(readTo.keySet()), Map.of());
    }
    Set<KafkaPartition> paused = new HashSet<>();
    Map<KafkaPartition, Long> seeks = new HashMap<>();
    for (PartitionBuffer buffer : epoch.buffers()) {
      boolean dropped = epoch.hasDropped(buffer);
      if (dropped && (epoch.needsDropped(buffer) || (!stalled && bytes() <= budget / 4))) {
        long offset = buffer.reopen();
        if (offset < readTo.getOrDefault(buffer.partition, 0L)) {
          readTo.put(buffer.partition, offset);
          seeks.put(buffer.partition, offset);
        }
      } else if (!stalled && (dropped || (crowded && !buffer.isEmpty()))) {
        paused.add(buffer.partition);
      }
    }
    return new FlowControl(paused, seeks);
  }

  public ApplyProgress progress() {
    return released.progress();
  }

  /** Whether that unit may be released now. */
  public boolean isNext(CommitUnit unit) {
    return !released.isOvertaken(unit.epoch())
        && released.admits(new Stamp(unit, 0, true, RecordType.NOTE, 0, List.of()));
  }

  public boolean isBehind(CommitUnit unit) {
    return released.isBehind(unit);
  }

  /**
   * Moves past a unit that speculation or an early copy supplied. Its records are duplicates from
   * here on.
   */
  public void pass(CommitUnit unit) {
    released.pass(unit);
    insideUnit = false;
    progressed = true;
    turnsTaken = 0;
    takesOvertaken = false;
  }

  /** The offset to read a partition from, when the consumer has lost its place. */
  public long resumeAt(KafkaPartition partition) {
    return readTo.getOrDefault(partition, 0L);
  }

  public Checkpoint checkpoint() {
    Map<KafkaPartition, Long> offsets = new HashMap<>(readTo);
    for (EpochBuffer epoch : epochs.values()) {
      for (PartitionBuffer buffer : epoch.buffers()) {
        offsets.merge(buffer.partition, buffer.lowestNeeded(), Math::min);
      }
    }
    return new Checkpoint(released.progress(), offsets);
  }

  /** The partitions that are known to have records which are due. */
  public Set<KafkaPartition> awaited() {
    return gaps.awaited(readTo);
  }

  /** The partitions that are known to have unread records of units that are not released. */
  public Set<KafkaPartition> unread() {
    return gaps.unread(readTo);
  }

  /** How much memory the held records take. */
  public long bytes() {
    if (epochs.size() == 1 && followed != null) {
      return followed.bytes();
    }
    long bytes = 0;
    for (EpochBuffer epoch : epochs.values()) {
      bytes += epoch.bytes();
    }
    return bytes;
  }
}
