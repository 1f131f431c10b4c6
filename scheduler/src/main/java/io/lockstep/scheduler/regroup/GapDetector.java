package io.lockstep.scheduler.regroup;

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
import org.jspecify.annotations.Nullable;

/**
 * Decides whether a stall is a loss. It says so only with proof, so a topic that is slow, or that
 * the consumer has yet to find, is never called one.
 */
final class GapDetector {
  /** How long to look for a stream's first unit, or for more of a stream that was replaced. */
  private static final long SEARCH_MILLIS = 15_000;

  private static final String CAUSES =
      " Retention, compaction or a filtering transform removes records; keep all three from touching"
          + " what the sink has yet to apply. ";

  /** One run's receipts for what is still to come: the first, and all later ones as one. */
  private static final class Receipts {
    final long stream;
    DeliveryWatermark near;
    @Nullable DeliveryWatermark far;

    Receipts(long stream, DeliveryWatermark near) {
      this.stream = stream;
      this.near = near;
    }
  }

  private final ReleasePosition released;
  private final Map<Long, Receipts> byRun = new HashMap<>();

  /** The newest run that was heard of, a duplicate's too. */
  private @Nullable CommitUnit newest;

  GapDetector(ReleasePosition released) {
    this.released = released;
  }

  void note(CommitUnit carrier, DeliveryWatermark watermark) {
    if (newest == null || newest.run() < carrier.run()) {
      newest = carrier;
    }
    forgetPassed();
    Receipts receipts = byRun.get(carrier.run());
    if (receipts == null) {
      byRun.put(carrier.run(), new Receipts(carrier.stream(), watermark));
    } else if ((receipts.far == null ? receipts.near : receipts.far)
        .to()
        .isBefore(watermark.to())) {
      receipts.far = receipts.far == null ? watermark : receipts.far.andThen(watermark);
    }
  }

  private void forgetPassed() {
    byRun.entrySet().removeIf(each -> !keepUnpassed(each.getKey(), each.getValue()));
  }

  private boolean keepUnpassed(long run, Receipts receipts) {
    while (released.isBehind(asUnit(run, receipts))) {
      if (receipts.far == null) {
        return false;
      }
      receipts.near = receipts.far;
      receipts.far = null;
    }
    return true;
  }

  private static CommitUnit asUnit(long run, Receipts receipts) {
    return new CommitUnit(
        receipts.stream,
        run,
        CommitUnit.Kind.HEARTBEAT,
        receipts.near.from(),
        receipts.near.to(),
        0,
        0);
  }

  /** The partitions that have records which are due, and that have not been read that far. */
  Set<KafkaPartition> awaited(Map<KafkaPartition, Long> readTo) {
    forgetPassed();
    Set<KafkaPartition> awaited = new LinkedHashSet<>();
    byRun.forEach(
        (run, receipts) -> {
          if (released.isNext(asUnit(run, receipts))) {
            awaited.addAll(unread(receipts.near, readTo));
          }
        });
    return awaited;
  }

  private static List<KafkaPartition> unread(
      DeliveryWatermark watermark, Map<KafkaPartition, Long> readTo) {
    return watermark.lastOffsets().entrySet().stream()
        .filter(last -> readTo.getOrDefault(last.getKey(), 0L) <= last.getValue())
        .map(Map.Entry::getKey)
        .toList();
  }

  /** Throws if the next unit is proven never to come. */
  void check(Map<Long, EpochBuffer> runs, Map<KafkaPartition, Long> readTo, long stalledMillis) {
    forgetPassed();
    ApplyProgress progress = released.progress();
    if (newest != null && released.hasLeft(newest.stream(), newest.run())) {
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
    for (Map.Entry<Long, Receipts> each : byRun.entrySet()) {
      Receipts receipts = each.getValue();
      if (released.isNext(asUnit(each.getKey(), receipts))) {
        covered = true;
        checkDelivered(runs.get(each.getKey()), receipts.near, readTo);
      } else if (progress.continuesWith(receipts.stream)) {
        resumes = receipts.near.from();
      }
    }
    // Receipts tile the stream, in one partition. So a later one without an earlier one is proof.
    if (!covered && resumes != null) {
      throw new BrokenStreamException(
          "The target is at "
              + progress.position()
              + ", but the topics only go on from "
              + resumes
              + ". Either the slot was advanced or the records between are gone."
              + CAUSES
              + BrokenStreamException.LOAD_AGAIN);
    }
    if (!covered && !byRun.isEmpty() && stalledMillis >= SEARCH_MILLIS) {
      throw new BrokenStreamException(unreachable(progress));
    }
  }

  private void checkDelivered(
      @Nullable EpochBuffer run, DeliveryWatermark watermark, Map<KafkaPartition, Long> readTo) {
    if (unread(watermark, readTo).isEmpty()
        && (run == null || !(run.isReady() || run.needsAnyDropped()))) {
      String lacking =
          run == null
              ? "the first record after " + released.progress().position()
              : run.shortfall();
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
      return "The target has no finished load, and the topics do not have the beginning of one."
          + CAUSES
          + BrokenStreamException.LOAD_AGAIN;
    }
    return "The target is at "
        + progress.position()
        + " of a stream that has ended: the source began a new"
        + " initial load, as it does when its offsets are reset. To replace the target's rows with that load,"
        + " restart this task with load.existing.rows=replace.";
  }
}
