package io.lockstep.scheduler.regroup;

import static java.util.stream.Collectors.toSet;

import io.lockstep.protocol.ApplyProgress;
import io.lockstep.protocol.CommitUnit;
import io.lockstep.protocol.DeliveryWatermark;
import io.lockstep.protocol.KafkaPartition;
import io.lockstep.protocol.StreamPosition;
import java.util.HashMap;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * Decides whether a stall means lost records. It reports a loss only with proof, so a topic that is
 * slow, or that the consumer has yet to find, is never taken for one.
 */
final class GapDetector {
  /** How long to look for a generation's first unit, or for more of one that was replaced. */
  private static final long SEARCH_MILLIS = 15_000;

  private static final String CAUSES =
      " Retention, compaction or a filtering transform removes records; keep all three from touching"
          + " what the sink has yet to apply. ";

  /** One epoch's delivery watermarks not yet passed: the first, and all later ones merged. */
  private static final class Watermarks {
    final long generation;
    DeliveryWatermark near;
    @Nullable DeliveryWatermark far;

    Watermarks(long generation, DeliveryWatermark near) {
      this.generation = generation;
      this.near = near;
    }
  }

  private final ReleasePosition released;
  private final Map<Long, Watermarks> byEpoch = new HashMap<>();

  /** A unit of the newest source epoch that has sent a watermark, even a duplicate one. */
  private @Nullable CommitUnit newest;

  GapDetector(ReleasePosition released) {
    this.released = released;
  }

  void note(CommitUnit carrier, DeliveryWatermark watermark) {
    if (newest == null || newest.epoch() < carrier.epoch()) {
      newest = carrier;
    }
    forgetPassed();
    Watermarks watermarks = byEpoch.get(carrier.epoch());
    if (watermarks == null) {
      byEpoch.put(carrier.epoch(), new Watermarks(carrier.generation(), watermark));
    } else if ((watermarks.far == null ? watermarks.near : watermarks.far)
        .to()
        .isBefore(watermark.to())) {
      watermarks.far = watermarks.far == null ? watermark : watermarks.far.andThen(watermark);
    }
  }

  private void forgetPassed() {
    byEpoch.entrySet().removeIf(each -> !keepUnpassed(each.getKey(), each.getValue()));
  }

  private boolean keepUnpassed(long epoch, Watermarks watermarks) {
    while (released.isBehind(asUnit(epoch, watermarks))) {
      if (watermarks.far == null) {
        return false;
      }
      watermarks.near = watermarks.far;
      watermarks.far = null;
    }
    return true;
  }

  private static CommitUnit asUnit(long epoch, Watermarks watermarks) {
    return new CommitUnit(
        watermarks.generation,
        epoch,
        CommitUnit.Kind.HEARTBEAT,
        watermarks.near.from(),
        watermarks.near.to(),
        0,
        0);
  }

  /** The partitions that have records which are due, and that have not been read that far. */
  Set<KafkaPartition> awaited(Map<KafkaPartition, Long> readTo) {
    forgetPassed();
    Set<KafkaPartition> awaited = new LinkedHashSet<>();
    byEpoch.forEach(
        (run, watermarks) -> {
          if (released.isNext(asUnit(run, watermarks))) {
            awaited.addAll(unread(watermarks.near, readTo));
          }
        });
    return awaited;
  }

  /**
   * The partitions that any watermark shows to have unread records, whether those are due or not.
   */
  Set<KafkaPartition> unread(Map<KafkaPartition, Long> readTo) {
    forgetPassed();
    return byEpoch.values().stream()
        .flatMap(each -> Stream.concat(Stream.of(each.near), Stream.ofNullable(each.far)))
        .flatMap(watermark -> unread(watermark, readTo).stream())
        .collect(toSet());
  }

  private static List<KafkaPartition> unread(
      DeliveryWatermark watermark, Map<KafkaPartition, Long> readTo) {
    return watermark.lastOffsets().entrySet().stream()
        .filter(last -> readTo.getOrDefault(last.getKey(), 0L) <= last.getValue())
        .map(Map.Entry::getKey)
        .toList();
  }

  /** Throws if the next unit is proven never to come. */
  void check(Map<Long, EpochBuffer> epochs, Map<KafkaPartition, Long> readTo, long stalledMillis) {
    forgetPassed();
    ApplyProgress progress = released.progress();
    if (newest != null && released.hasLeft(newest.generation(), newest.epoch())) {
      throw new BrokenStreamException(
          "The target is at "
              + progress.position()
              + ", but the source now reads from a server whose history"
              + " does not include that point: it failed over, was restored or is another server. The target"
              + " has changes that the source lost. "
              + BrokenStreamException.LOAD_AGAIN);
    }
    boolean covered = false;
    @Nullable StreamPosition resumes = null;
    for (Map.Entry<Long, Watermarks> each : byEpoch.entrySet()) {
      Watermarks watermarks = each.getValue();
      if (released.isNext(asUnit(each.getKey(), watermarks))) {
        covered = true;
        checkDelivered(epochs.get(each.getKey()), watermarks.near, readTo);
      } else if (progress.continuesWith(watermarks.generation)) {
        resumes = watermarks.near.from();
      }
    }
    // Watermarks tile the stream, in one partition, so a gap before one proves a loss.
    if (!covered && resumes != null) {
      throw new BrokenStreamException(
          "The target is at %s, but the topics only go on from %s. Either the slot was advanced or the records between are gone.%s%s"
              .formatted(progress.position(), resumes, CAUSES, BrokenStreamException.LOAD_AGAIN));
    }
    if (!covered && !byEpoch.isEmpty() && stalledMillis >= SEARCH_MILLIS) {
      throw new BrokenStreamException(unreachable(progress));
    }
  }

  private void checkDelivered(
      @Nullable EpochBuffer epoch, DeliveryWatermark watermark, Map<KafkaPartition, Long> readTo) {
    if (unread(watermark, readTo).isEmpty()
        && (epoch == null || !(epoch.isReady() || epoch.needsAnyDropped()))) {
      String lacking =
          epoch == null
              ? "the first record after " + released.progress().position()
              : epoch.shortfall();
      throw new BrokenStreamException(
          "A record is gone: Kafka acknowledged "
              + lacking
              + ", but did not deliver it. It was in one of "
              + watermark.lastOffsets().keySet().stream()
                  .map(KafkaPartition::topic)
                  .distinct()
                  .sorted()
                  .limit(10)
                  .toList()
              + "."
              + CAUSES
              + "If a transform of this sink dropped it, remove the transform and restart the task. "
              + BrokenStreamException.LOAD_AGAIN);
    }
  }

  private static String unreachable(ApplyProgress progress) {
    if (progress.loading()) {
      return "The target has no finished load, and the topics do not have the beginning of one.%s%s"
          .formatted(CAUSES, BrokenStreamException.LOAD_AGAIN);
    }
    return "The target is at "
        + progress.position()
        + " of a stream that has ended: the source began a new"
        + " initial load, as it does after lockstep restart --load. To replace the target's rows with that load,"
        + " restart this task with load.existing.rows=replace.";
  }
}
