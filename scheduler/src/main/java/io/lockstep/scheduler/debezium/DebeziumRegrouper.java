package io.lockstep.scheduler.debezium;

import static java.util.Objects.requireNonNull;
import static java.util.Objects.requireNonNullElse;

import io.lockstep.protocol.ApplyProgress;
import io.lockstep.protocol.CommitUnit;
import io.lockstep.protocol.KafkaPartition;
import io.lockstep.protocol.StreamPosition;
import io.lockstep.protocol.debezium.DebeziumStream;
import io.lockstep.scheduler.regroup.BrokenStreamException;
import io.lockstep.scheduler.regroup.Checkpoint;
import io.lockstep.scheduler.regroup.Chunk;
import io.lockstep.scheduler.regroup.FlowControl;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.function.BiConsumer;
import org.jspecify.annotations.Nullable;

/**
 * Releases the transactions of an unmodified Debezium as units, in the order of its transaction
 * topic. One thread owns it, and hands in the time.
 *
 * <p>A transaction's unit ends where its commit record does, and is begun once its END has been
 * read. {@link #poll} and {@link #controlFlow} throw {@link BrokenStreamException} if the stream
 * cannot go on.
 */
public final class DebeziumRegrouper {
  private static final long SEARCH_MILLIS = 500;
  private static final long LOSS_MILLIS = 15_000;

  /**
   * Where the target is.
   *
   * @param otherSinkUntil until when another sink applied these topics, or 0
   * @param skipped the commit LSNs of the transactions to leave out
   */
  public record Start(
      Checkpoint checkpoint,
      Map<KafkaPartition, SnapshotOffset> snapshotOffsets,
      long otherSinkUntil,
      Set<Long> skipped) {}

  private final Start start;
  private final long budget;
  private final BiConsumer<CommitUnit, Map<KafkaPartition, SnapshotOffset>> onSnapshotOffsets;
  private final DeliveryAttemptQueue attempts = new DeliveryAttemptQueue();
  private final EventBuffers buffers;
  private final EndOffsetTracker endOffsets;
  private final SnapshotTracker snapshots;
  private ApplyProgress progress;
  private @Nullable TransactionAssembler open;
  private @Nullable BrokenStreamException damage;

  /** Before this LSN it is unknown which events were applied, so none is reported as late. */
  private long unknownBefore;

  private DebeziumEvent.Place furthest = new DebeziumEvent.Place(0, 0, 0, 0);
  private long latestMicros;
  private long loadEndedAt = Long.MAX_VALUE;

  /** On a first start, when the transaction topic's oldest record was written. */
  private long unmarkedBefore = Long.MIN_VALUE;

  private @Nullable CommitUnit successor;
  private long successorSeenAt;
  private boolean moved = true;
  private long movedAt;
  private long now;

  /**
   * {@code onSnapshotOffsets} learns what must be stored with a unit, before its last chunk is
   * released.
   */
  public DebeziumRegrouper(
      Start start,
      long budget,
      BiConsumer<CommitUnit, Map<KafkaPartition, SnapshotOffset>> onSnapshotOffsets) {
    this.start = start;
    this.budget = budget;
    this.onSnapshotOffsets = onSnapshotOffsets;
    this.progress = start.checkpoint().progress();
    this.unknownBefore = progress.position().lsn();
    this.snapshots = new SnapshotTracker(start.snapshotOffsets());
    this.buffers = new EventBuffers(start.checkpoint().offsets(), this::isUnwanted);
    this.endOffsets = new EndOffsetTracker(buffers);
  }

  public void offer(DebeziumEvent event) {
    buffers.add(event);
  }

  public void offer(TransactionMarker marker, long nowMillis) {
    if (attempts.newest() == null && start.checkpoint().progress().position().lsn() == 0) {
      unmarkedBefore = marker.millis();
    }
    buffers.passed(marker.partition(), marker.offset() + 1);
    attempts.add(marker, nowMillis);
    snapshotEnded(nowMillis);
  }

  /** Takes note that the initial snapshot's last row was sent. */
  public void snapshotEnded(long nowMillis) {
    loadEndedAt = Math.min(loadEndedAt, nowMillis + EndOffsetTracker.SETTLE_MILLIS);
  }

  /** Takes note that the consumer has passed everything before this offset. */
  public void passed(KafkaPartition partition, long offset) {
    buffers.passed(partition, offset);
  }

  /** Takes note of a record of Lockstep's own source, which has taken Debezium's place. */
  public void stamped(KafkaPartition partition, long offset, CommitUnit unit, long nowMillis) {
    buffers.stampedFrom(partition, offset);
    if (successor == null
        && (unit.kind() == CommitUnit.Kind.JOIN || unit.kind() == CommitUnit.Kind.START)) {
      successor = unit;
      successorSeenAt = nowMillis;
    }
  }

  private boolean isUnwanted(EventBuffers.Buffer buffer, DebeziumEvent event) {
    if (event.isRead()) {
      return snapshots.isApplied(event) || (open != null && event.millis() < open.restartedAt());
    }
    DebeziumEvent.Place place = event.place();
    if (damage == null && start.otherSinkUntil() != 0 && unmarkedBefore > event.millis()) {
      damage = DataLossErrors.unmarked(event);
    }
    if (place.previous() >= progress.position().lsn() || place.lsn() >= progress.position().lsn()) {
      return open != null && open.isFromDeadRun(event);
    }
    // A keyed event always goes to one partition, so a true duplicate is never past the furthest
    // event applied from there.
    if (damage == null
        && place.previous() >= unknownBefore
        && place.isAfter(event.keyed() ? buffer.furthest : furthest)) {
      damage = DataLossErrors.late(event);
    }
    return true;
  }

  /** The next chunk, or null if its records have yet to come. */
  public @Nullable Chunk poll() {
    Chunk chunk = damage == null && progress.epoch() != DebeziumStream.HANDED_OVER ? next() : null;
    if (damage != null) {
      throw damage;
    }
    moved |= chunk != null;
    return chunk;
  }

  private @Nullable Chunk next() {
    if (progress.equals(ApplyProgress.NONE)) {
      return close(
          builder(start.otherSinkUntil() == 0 ? CommitUnit.Kind.START : CommitUnit.Kind.JOIN));
    }
    if (open == null && !buffers.headedBy(EventBuffers.READS).isEmpty()) {
      ChunkBuilder piece =
          builder(progress.loading() ? CommitUnit.Kind.SNAPSHOT_CHUNK : CommitUnit.Kind.RELOAD);
      addReads(piece, budget / 64);
      return close(piece);
    }
    if (progress.loading()) {
      long ended = successor == null ? loadEndedAt : successorSeenAt;
      return ended != Long.MAX_VALUE && endOffsets.isCaughtUpAsOf(ended, markers())
          ? close(builder(CommitUnit.Kind.LOADED))
          : null;
    }
    if (open == null) {
      open = begin();
    }
    if (successor != null
        && (open == null || successor.from().lsn() < open.builder.unit.to().lsn())) {
      return handOver(successor);
    }
    return open == null ? null : assemble(open);
  }

  private @Nullable KafkaPartition markers() {
    TransactionMarker newest = attempts.newest();
    return newest == null ? null : newest.partition();
  }

  private ChunkBuilder builder(CommitUnit.Kind kind) {
    long micros =
        buffers.heads().mapToLong(event -> event.millis() * 1000).min().orElse(latestMicros);
    return new ChunkBuilder(
        new CommitUnit(
            DebeziumStream.GENERATION,
            DebeziumStream.EPOCH,
            kind,
            progress.position(),
            progress.position().nextSequence(),
            0,
            micros),
        progress);
  }

  private void addReads(ChunkBuilder builder, long limit) {
    while (!builder.isFull(limit) && !buffers.headedBy(EventBuffers.READS).isEmpty()) {
      DebeziumEvent read = buffers.remove(buffers.headedBy(EventBuffers.READS).get(0));
      snapshots.add(read, builder, progress.loading());
    }
  }

  private @Nullable TransactionAssembler begin() {
    long lsn = progress.position().lsn();
    for (DeliveryAttempt attempt = attempts.first(lsn);
        attempt != null;
        attempt = attempts.first(lsn)) {
      TransactionMarker end = attempt.anyEnd();
      if (end != null) {
        CommitUnit unit =
            new CommitUnit(
                DebeziumStream.GENERATION,
                DebeziumStream.EPOCH,
                CommitUnit.Kind.TRANSACTION,
                progress.position(),
                StreamPosition.at(end.endLsn()),
                end.xid(),
                end.micros());
        return new TransactionAssembler(
            new ChunkBuilder(unit, progress),
            attempt,
            buffers,
            endOffsets,
            attempt.first.millis() <= start.otherSinkUntil(),
            start.skipped().contains(unit.commitLsn()));
      }
      // This attempt has no END. If a later one has, this is a duplicate or its END is lost.
      DeliveryAttempt later = attempts.firstEndingAfter(lsn).orElse(null);
      if (later == null || !endOffsets.isCaughtUpAsOf(later.readAt, markers())) {
        return null;
      }
      if (!buffers.headedBy(attempt.xid()).isEmpty()) {
        throw DataLossErrors.unmarked(buffers.headedBy(attempt.xid()).get(0).head());
      }
      attempts.removeThrough(attempt);
    }
    return null;
  }

  private @Nullable Chunk assemble(TransactionAssembler transaction) {
    while (true) {
      addReads(transaction.builder, budget / 8);
      if (transaction.builder.isFull(budget / 8)) {
        return transaction.builder.release(false);
      }
      if (transaction.step()) {
        moved = true;
      } else if (transaction.finish()) {
        return commit(transaction);
      } else if (!transaction.tryAnotherWay(now - movedAt >= SEARCH_MILLIS)) {
        return null;
      }
    }
  }

  private Chunk commit(TransactionAssembler transaction) {
    if (transaction.isLenient()) {
      unknownBefore = transaction.builder.unit.to().lsn();
    }
    furthest = requireNonNullElse(transaction.last(), furthest);
    attempts.removeThrough(transaction.attempt());
    Chunk chunk = close(transaction.builder);
    buffers.review(transaction.attempt().xid());
    if (damage != null) {
      damage =
          DataLossErrors.inTransaction(
              chunk.unit(),
              "the connector restarted inside it, and it has an event that its END did not count");
    }
    open = null;
    return chunk;
  }

  private Chunk close(ChunkBuilder builder) {
    Map<KafkaPartition, SnapshotOffset> snapshotOffsets = snapshots.takeUnsaved();
    if (!snapshotOffsets.isEmpty()) {
      onSnapshotOffsets.accept(builder.unit, snapshotOffsets);
    }
    buffers.closeUnit();
    progress = progress.after(builder.unit);
    latestMicros = builder.unit.micros();
    return builder.release(true);
  }

  /**
   * Switches to Lockstep's source connector, which has taken over Debezium's slot. Transactions
   * before its start LSN come from Debezium's records; it sends the rest again.
   */
  private @Nullable Chunk handOver(CommitUnit next) {
    StreamPosition to = progress.position().nextSequence();
    if (next.kind() == CommitUnit.Kind.JOIN && progress.position().isBefore(next.from())) {
      if (open == null && !endOffsets.isCaughtUpAsOf(successorSeenAt, null)) {
        return null;
      }
      Optional<DebeziumEvent> stranded =
          buffers
              .heads()
              .filter(event -> open == null && event.place().previous() < next.from().lsn())
              .findAny();
      if (stranded.isPresent()) {
        throw DataLossErrors.unmarked(stranded.get());
      }
      to = next.from();
    }
    snapshots.takeUnsaved();
    return close(
        new ChunkBuilder(
            new CommitUnit(
                DebeziumStream.GENERATION,
                DebeziumStream.HANDED_OVER,
                CommitUnit.Kind.HEARTBEAT,
                progress.position(),
                to,
                0,
                next.micros()),
            progress));
  }

  /**
   * Says what to read next. Call it after each round of offers and polls.
   *
   * @param heldBack whether chunks may be ready that nobody had room for
   */
  public FlowControl controlFlow(long nowMillis, boolean heldBack) {
    now = nowMillis;
    if (moved || heldBack) {
      moved = false;
      movedAt = nowMillis;
    }
    TransactionMarker newest = attempts.newest();
    // Report a lost event only after a later marker: a connector that crashed sends the rest again.
    if (open != null
        && newest != null
        && nowMillis - movedAt >= LOSS_MILLIS
        && open.successor() == null
        && (open.restartedAt() != 0
            || newest.millis()
                > requireNonNull(open.attempt().end).millis() + EndOffsetTracker.SETTLE_MILLIS)
        && endOffsets.isCaughtUpAsOf(
            Math.max(movedAt, open.attempt().readAt) + LOSS_MILLIS / 2, newest.partition())) {
      throw DataLossErrors.inTransaction(
          open.builder.unit,
          open.shortfall()
              + " is in none of the topics that the sink reads. If topics.regex leaves out one"
              + " that it wrote, the signal table's or the one for logical messages, widen it and restart the task. Otherwise retention, compaction"
              + " or a transform removed the event");
    }
    FlowControl flow = buffers.controlFlow(budget * 3 / 4);
    if (newest != null
        && attempts.bytes() > (nowMillis - movedAt < SEARCH_MILLIS ? budget / 8 : budget / 2)) {
      flow.paused().add(newest.partition());
    }
    return flow;
  }

  /** Whether {@link #ends} should be called. */
  public boolean wantsEnds(long nowMillis) {
    return endOffsets.isWanted(nowMillis);
  }

  /**
   * Takes the end of every partition that the sink should read, as of {@code nowMillis} or later.
   */
  public void ends(Map<KafkaPartition, Long> ends, long nowMillis) {
    endOffsets.take(ends, nowMillis);
  }

  /** The partitions that are known to have records which are due. */
  public List<KafkaPartition> awaited() {
    return endOffsets.unread(markers()).toList();
  }

  /** What the next unit lacks, for a message; or nothing, if no record of it has come. */
  public Optional<String> shortfall() {
    return open != null
        ? Optional.of(open.shortfall() + " of " + open.builder.unit.describe())
        : buffers
            .heads()
            .findAny()
            .map(event -> "the END of xid " + event.place().xid() + " in the transaction topic");
  }

  public long resumeAt(KafkaPartition partition) {
    return buffers.readTo(partition);
  }

  public Checkpoint checkpoint() {
    Map<KafkaPartition, Long> offsets = buffers.lowestNeeded();
    KafkaPartition markers = markers();
    if (markers != null) {
      offsets.merge(markers, attempts.lowestOffset(), Math::min);
    }
    return new Checkpoint(progress, offsets);
  }

  public long bytes() {
    return buffers.bytes() + attempts.bytes() + (open == null ? 0 : open.builder.bytes());
  }
}
