package io.lockstep.protocol.stock;

import static java.util.Objects.requireNonNull;
import static java.util.Objects.requireNonNullElse;

import io.lockstep.protocol.Cursor;
import io.lockstep.protocol.Partition;
import io.lockstep.protocol.Position;
import io.lockstep.protocol.Unit;
import io.lockstep.protocol.regroup.Bookmark;
import io.lockstep.protocol.regroup.BrokenStreamException;
import io.lockstep.protocol.regroup.Chunk;
import io.lockstep.protocol.regroup.Steering;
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
 * read. Every method that releases or steers throws {@link BrokenStreamException} if the stream
 * cannot go on.
 *
 * @param <T> what an event carries
 */
public final class StockRegrouper<T> {
  /** The run of the last unit, after which Lockstep's own source writes the stream. */
  public static final long HANDED_OVER = 2;

  private static final long RUN = 1;
  private static final long SEARCH_MILLIS = 500;
  private static final long LOSS_MILLIS = 15_000;

  /**
   * Where the target is.
   *
   * @param otherSinkUntil until when another sink applied these topics, or 0
   * @param skipped the commit LSNs of the transactions to leave out
   */
  public record Start(
      Bookmark bookmark,
      Map<Partition, Reading> readings,
      long otherSinkUntil,
      Set<Long> skipped) {}

  private final Start start;
  private final long budget;
  private final BiConsumer<Unit, Map<Partition, Reading>> onReadings;
  private final Passages passages = new Passages();
  private final Lanes<T> lanes;
  private final Horizon horizon;
  private final Reads<T> reads;
  private Cursor cursor;
  private @Nullable Assembly<T> open;
  private @Nullable BrokenStreamException damage;

  /** Of what lies behind this LSN, it is not known what was applied. */
  private long unknownBefore;

  private Event.Place furthest = new Event.Place(0, 0, 0, 0);
  private long latestMicros;
  private long loadEndedAt = Long.MAX_VALUE;

  /** On a first start, when the transaction topic's oldest record was written. */
  private long unmarkedBefore = Long.MIN_VALUE;

  private @Nullable Unit successor;
  private long successorSeenAt;
  private boolean moved = true;
  private long movedAt;
  private long now;

  /**
   * {@code onReadings} learns what must be stored with a unit, before its last chunk is released.
   */
  public StockRegrouper(
      Start start, long budget, BiConsumer<Unit, Map<Partition, Reading>> onReadings) {
    this.start = start;
    this.budget = budget;
    this.onReadings = onReadings;
    this.cursor = start.bookmark().cursor();
    this.unknownBefore = cursor.position().lsn();
    this.reads = new Reads<>(start.readings());
    this.lanes = new Lanes<>(start.bookmark().offsets(), this::isUnwanted);
    this.horizon = new Horizon(lanes);
  }

  /** Whether a target that is here is in the middle of a stock stream. */
  public static boolean continues(Cursor cursor) {
    return cursor.stream() == Unit.STOCK && cursor.run() == RUN;
  }

  public void offer(Event<T> event) {
    lanes.add(event);
  }

  public void offer(Marker marker, long nowMillis) {
    if (passages.newest() == null && start.bookmark().cursor().position().lsn() == 0) {
      unmarkedBefore = marker.millis();
    }
    lanes.passed(marker.partition(), marker.offset() + 1);
    passages.add(marker, nowMillis);
    snapshotEnded(nowMillis);
  }

  /** Takes note that the initial snapshot's last row was sent. */
  public void snapshotEnded(long nowMillis) {
    loadEndedAt = Math.min(loadEndedAt, nowMillis + Horizon.SETTLE_MILLIS);
  }

  /** Takes note that the consumer has passed everything before this offset. */
  public void passed(Partition partition, long offset) {
    lanes.passed(partition, offset);
  }

  /** Takes note of a record of Lockstep's own source, which has taken Debezium's place. */
  public void stamped(Partition partition, long offset, Unit unit, long nowMillis) {
    lanes.wall(partition, offset);
    if (successor == null && (unit.kind() == Unit.Kind.JOIN || unit.kind() == Unit.Kind.START)) {
      successor = unit;
      successorSeenAt = nowMillis;
    }
  }

  private boolean isUnwanted(Lanes.Lane<T> lane, Event<T> event) {
    if (event.isRead()) {
      return reads.isApplied(event) || (open != null && event.millis() < open.restartedAt());
    }
    Event.Place place = event.place();
    if (damage == null && start.otherSinkUntil() != 0 && unmarkedBefore > event.millis()) {
      damage = Damage.unmarked(event);
    }
    if (place.previous() >= cursor.position().lsn() || place.lsn() >= cursor.position().lsn()) {
      return open != null && open.outlives(event);
    }
    // An event with a key always goes to one partition, so a repeat is never past what that has
    // given.
    if (damage == null
        && place.previous() >= unknownBefore
        && place.isAfter(event.keyed() ? lane.furthest : furthest)) {
      damage = Damage.late(event);
    }
    return true;
  }

  /** The next chunk, or null if its records have yet to come. */
  public @Nullable Chunk<T> poll() {
    Chunk<T> chunk = damage == null && cursor.run() != HANDED_OVER ? next() : null;
    if (damage != null) {
      throw damage;
    }
    moved |= chunk != null;
    return chunk;
  }

  private @Nullable Chunk<T> next() {
    if (cursor.equals(Cursor.NONE)) {
      return close(draft(start.otherSinkUntil() == 0 ? Unit.Kind.START : Unit.Kind.JOIN));
    }
    if (open == null && !lanes.headedBy(Lanes.READS).isEmpty()) {
      Draft<T> piece = draft(cursor.loading() ? Unit.Kind.PIECE : Unit.Kind.RELOAD);
      addReads(piece, budget / 64);
      return close(piece);
    }
    if (cursor.loading()) {
      long ended = successor == null ? loadEndedAt : successorSeenAt;
      return ended != Long.MAX_VALUE && horizon.isClearAfter(ended, markers())
          ? close(draft(Unit.Kind.LOADED))
          : null;
    }
    if (open == null) {
      open = begin();
    }
    if (successor != null
        && (open == null || successor.from().lsn() < open.draft.unit.to().lsn())) {
      return handOver(successor);
    }
    return open == null ? null : assemble(open);
  }

  private @Nullable Partition markers() {
    Marker newest = passages.newest();
    return newest == null ? null : newest.partition();
  }

  private Draft<T> draft(Unit.Kind kind) {
    long micros =
        lanes.heads().mapToLong(event -> event.millis() * 1000).min().orElse(latestMicros);
    return new Draft<>(
        new Unit(Unit.STOCK, RUN, kind, cursor.position(), cursor.position().nextStep(), 0, micros),
        cursor);
  }

  private void addReads(Draft<T> draft, long limit) {
    while (!draft.isFull(limit) && !lanes.headedBy(Lanes.READS).isEmpty()) {
      Event<T> read = lanes.remove(lanes.headedBy(Lanes.READS).get(0));
      reads.add(read, draft, cursor.loading());
    }
  }

  private @Nullable Assembly<T> begin() {
    long lsn = cursor.position().lsn();
    for (Passage passage = passages.first(lsn); passage != null; passage = passages.first(lsn)) {
      Marker end = passage.anyEnd();
      if (end != null) {
        Unit unit =
            new Unit(
                Unit.STOCK,
                RUN,
                Unit.Kind.TRANSACTION,
                cursor.position(),
                Position.at(end.endLsn()),
                end.xid(),
                end.micros());
        return new Assembly<>(
            new Draft<>(unit, cursor),
            passage,
            lanes,
            horizon,
            passage.first.millis() <= start.otherSinkUntil(),
            start.skipped().contains(unit.commitLsn()));
      }
      // A later transaction has ended. So this was a repeat of an applied one, or its END is lost.
      Passage later = passages.firstEndingAfter(lsn).orElse(null);
      if (later == null || !horizon.isClearAfter(later.readAt, markers())) {
        return null;
      }
      if (!lanes.headedBy(passage.xid()).isEmpty()) {
        throw Damage.unmarked(lanes.headedBy(passage.xid()).get(0).head());
      }
      passages.removeThrough(passage);
    }
    return null;
  }

  private @Nullable Chunk<T> assemble(Assembly<T> transaction) {
    while (true) {
      addReads(transaction.draft, budget / 8);
      if (transaction.draft.isFull(budget / 8)) {
        return transaction.draft.release(false);
      }
      if (transaction.step()) {
        moved = true;
      } else if (transaction.finish()) {
        return commit(transaction);
      } else if (!transaction.getUnstuck(now - movedAt >= SEARCH_MILLIS)) {
        return null;
      }
    }
  }

  private Chunk<T> commit(Assembly<T> transaction) {
    if (transaction.isLenient()) {
      unknownBefore = transaction.draft.unit.to().lsn();
    }
    furthest = requireNonNullElse(transaction.last(), furthest);
    passages.removeThrough(transaction.passage());
    Chunk<T> chunk = close(transaction.draft);
    lanes.review(transaction.passage().xid());
    if (damage != null) {
      damage =
          Damage.to(
              chunk.unit(),
              "the connector restarted inside it, and it has an event that its END did not count");
    }
    open = null;
    return chunk;
  }

  private Chunk<T> close(Draft<T> draft) {
    Map<Partition, Reading> readings = reads.takeUnsaved();
    if (!readings.isEmpty()) {
      onReadings.accept(draft.unit, readings);
    }
    lanes.closeUnit();
    cursor = cursor.after(draft.unit);
    latestMicros = draft.unit.micros();
    return draft.release(true);
  }

  /**
   * The slot has what ends after the successor's start. All before that is in the topics, and is
   * applied.
   */
  private @Nullable Chunk<T> handOver(Unit next) {
    Position to = cursor.position().nextStep();
    if (next.kind() == Unit.Kind.JOIN && cursor.position().isBefore(next.from())) {
      if (open == null && !horizon.isClearAfter(successorSeenAt, null)) {
        return null;
      }
      Optional<Event<T>> stranded =
          lanes
              .heads()
              .filter(event -> open == null && event.place().previous() < next.from().lsn())
              .findAny();
      if (stranded.isPresent()) {
        throw Damage.unmarked(stranded.get());
      }
      to = next.from();
    }
    reads.takeUnsaved();
    return close(
        new Draft<>(
            new Unit(
                Unit.STOCK,
                HANDED_OVER,
                Unit.Kind.HEARTBEAT,
                cursor.position(),
                to,
                0,
                next.micros()),
            cursor));
  }

  /**
   * Says what to read next. Call it after each round of offers and polls.
   *
   * @param heldBack whether chunks may be ready that nobody had room for
   */
  public Steering steer(long nowMillis, boolean heldBack) {
    now = nowMillis;
    if (moved || heldBack) {
      moved = false;
      movedAt = nowMillis;
    }
    Marker newest = passages.newest();
    // With no later marker, the connector may only have crashed, and will send the rest again.
    if (open != null
        && newest != null
        && nowMillis - movedAt >= LOSS_MILLIS
        && open.successor() == null
        && (open.restartedAt() != 0
            || newest.millis()
                > requireNonNull(open.passage().end).millis() + Horizon.SETTLE_MILLIS)
        && horizon.isClearAfter(
            Math.max(movedAt, open.passage().readAt) + LOSS_MILLIS / 2, newest.partition())) {
      throw Damage.to(
          open.draft.unit,
          open.shortfall()
              + " is in none of the topics that the sink reads. If topics.regex leaves out one"
              + " that it wrote, the signal table's or the one for logical messages, widen it and restart the task. Otherwise retention, compaction"
              + " or a transform removed the event");
    }
    Steering steering = lanes.steer(budget * 3 / 4);
    if (newest != null
        && passages.bytes() > (nowMillis - movedAt < SEARCH_MILLIS ? budget / 8 : budget / 2)) {
      steering.paused().add(newest.partition());
    }
    return steering;
  }

  /** Whether {@link #ends} should be called. */
  public boolean wantsEnds(long nowMillis) {
    return horizon.isWanted(nowMillis);
  }

  /**
   * Takes the end of every partition that the sink should read, as of {@code nowMillis} or later.
   */
  public void ends(Map<Partition, Long> ends, long nowMillis) {
    horizon.take(ends, nowMillis);
  }

  /** The partitions that are known to have records which are due. */
  public List<Partition> awaited() {
    return horizon.unread(markers()).toList();
  }

  /** What the next unit lacks, for a message; or nothing, if no record of it has come. */
  public Optional<String> shortfall() {
    return open != null
        ? Optional.of(open.shortfall() + " of " + open.draft.unit.describe())
        : lanes
            .heads()
            .findAny()
            .map(event -> "the END of xid " + event.place().xid() + " in the transaction topic");
  }

  public long resumeAt(Partition partition) {
    return lanes.readTo(partition);
  }

  public Bookmark bookmark() {
    Map<Partition, Long> offsets = lanes.lowestNeeded();
    Partition markers = markers();
    if (markers != null) {
      offsets.merge(markers, passages.lowestOffset(), Math::min);
    }
    return new Bookmark(cursor, offsets);
  }

  public long bytes() {
    return lanes.bytes() + passages.bytes() + (open == null ? 0 : open.draft.bytes());
  }
}
