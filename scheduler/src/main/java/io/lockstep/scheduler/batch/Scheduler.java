package io.lockstep.scheduler.batch;

import io.lockstep.protocol.CommitUnit;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.HashSet;
import java.util.List;
import java.util.Set;
import org.jspecify.annotations.Nullable;

/**
 * Turns units into batches for a pool of workers. One thread owns it, and hands in the time.
 *
 * <p>Batches overlap, but commit by {@link Batch#turn}, which the workers enforce in the target. A
 * batch with a barrier, a large unit and a batch in source order have no successor in flight.
 */
public final class Scheduler {
  /** A target transaction that has not committed. */
  private static final class Flight {
    final long turn;
    final int worker;
    final WriteSet keys;
    final boolean alone;
    int unfinishedBatches;

    Flight(long turn, int worker, WriteSet keys, boolean alone) {
      this.turn = turn;
      this.worker = worker;
      this.keys = keys;
      this.alone = alone;
    }
  }

  public static final long NO_LIMIT = Long.MAX_VALUE;

  /** One chunk is applied while the next is made ready. */
  private static final int CHUNKS_AHEAD = 2;

  /**
   * A transaction holds a lock on each table and index that it writes, and the server's lock table
   * is small.
   */
  private static final int MOST_TABLES = 64;

  private final int workers;
  private final long flightBudget;
  private final SerialFallback fallback;
  private final BatchSizer sizer;
  private final ArrayDeque<DecodedChunk> waiting = new ArrayDeque<>();
  private final ArrayDeque<Integer> idle = new ArrayDeque<>();
  private final ArrayDeque<Flight> flights = new ArrayDeque<>();
  private long waitingRows;
  private long flightBytes;
  private long nextTurn;
  private long limit = NO_LIMIT;

  /** The flight of a large unit whose last chunk has not been handed out. */
  private @Nullable Flight open;

  /** A scheduler whose unfinished batches hold about {@code flightBudget} bytes at most. */
  public Scheduler(int workers, long flightBudget, SerialFallback fallback) {
    this(workers, flightBudget, fallback, BatchSizer.USUAL_AIM_NANOS);
  }

  /**
   * A scheduler for a target that applications write too: one short batch at a time, each in source
   * order.
   */
  public static Scheduler serial(long flightBudget, SerialFallback fallback) {
    return new Scheduler(
        1,
        flightBudget,
        new SerialFallback(fallback.inOrderUntil(), Long.MAX_VALUE, fallback.suspect()),
        BatchSizer.USUAL_AIM_NANOS / 3);
  }

  private Scheduler(int workers, long flightBudget, SerialFallback fallback, long aimNanos) {
    this.sizer = new BatchSizer(aimNanos);
    this.workers = workers;
    this.flightBudget = flightBudget;
    this.fallback = fallback;
    for (int worker = 0; worker < workers; worker++) {
      idle.add(worker);
    }
  }

  public void offer(DecodedChunk decoded) {
    waiting.add(decoded);
    waitingRows += decoded.weight();
  }

  /** Hands out no unit that ends after this LSN, but for the rest of one that it has begun. */
  public void limit(long lsn) {
    limit = lsn;
  }

  private boolean isBeyondLimit(DecodedChunk decoded) {
    return decoded.unit().to().lsn() > limit;
  }

  /** Whether everything up to the limit has committed, as shown by a unit from after it. */
  public boolean hasReachedLimit() {
    return flights.isEmpty() && !waiting.isEmpty() && isBeyondLimit(waiting.element());
  }

  /** Whether any row is waiting to be handed out. */
  public boolean hasWaitingRows() {
    return waiting.stream().anyMatch(decoded -> decoded.rows() > 0);
  }

  /** The next batch to hand to its worker, or null if there is none for now. */
  public @Nullable Batch next(long nowNanos) {
    DecodedChunk head = waiting.peek();
    if (head == null) {
      return null;
    }
    boolean inOrder = fallback.wantsOrder(head.from(), nowNanos);
    if (open != null) {
      return open.unfinishedBatches < CHUNKS_AHEAD ? continueOpen(open, inOrder) : null;
    }
    if (isBeyondLimit(head)
        || idle.isEmpty()
        || flightBytes >= flightBudget
        || (!flights.isEmpty() && flights.getLast().alone)) {
      return null;
    }
    List<DecodedChunk> works = head.isWhole() ? takeWholeUnits(inOrder) : List.of(take());
    List<Change> changes = changesOf(works);
    inOrder |= head.ordered();
    boolean alone = inOrder || head.applied() != null || !head.isWhole() || workers == 1;
    BatchPlan plan =
        inOrder
            ? BatchPlan.inOrder()
            : alone
                ? BatchPlan.allLate(changes)
                : BatchPlan.around(changes, flights.stream().map(flight -> flight.keys).toList());
    Flight flight = new Flight(nextTurn++, idle.removeFirst(), plan.keys(), alone);
    flights.add(flight);
    return batch(flight, works, changes, plan, inOrder);
  }

  /** The open unit's next chunk; or a first chunk, which takes the place of a unit given up. */
  private Batch continueOpen(Flight flight, boolean cautious) {
    DecodedChunk decoded = take();
    boolean inOrder = cautious || decoded.ordered();
    return batch(
        flight,
        List.of(decoded),
        decoded.changes(),
        inOrder ? BatchPlan.inOrder() : BatchPlan.allLate(decoded.changes()),
        inOrder);
  }

  private List<DecodedChunk> takeWholeUnits(boolean inOrder) {
    int rows = sizer.rows(waitingRows, inOrder ? 1 : idle.size());
    long bytes = flightBudget / Math.min(workers, 4);
    List<DecodedChunk> works = new ArrayList<>();
    Set<KeyedTable> tables = new HashSet<>();
    KeyedTable last = null;
    DecodedChunk decoded;
    do {
      decoded = take();
      for (Change change : decoded.changes()) {
        if (!change.table().equals(last)) {
          last = change.table();
          tables.add(last);
        }
      }
      works.add(decoded);
      rows -= decoded.weight();
      bytes -= decoded.bytes();
    } while (rows > 0
        && bytes > 0
        && tables.size() < MOST_TABLES
        && sharesBatch(decoded)
        && !waiting.isEmpty()
        && mayFollow(works.get(0), waiting.element()));
    return works;
  }

  /**
   * A load's rows may overwrite others, so they must not collapse with a transaction's. And the
   * server refuses DDL while the deferred checks of earlier transactions in the batch are pending.
   */
  private boolean mayFollow(DecodedChunk first, DecodedChunk next) {
    boolean mixes =
        next.unit().kind() == CommitUnit.Kind.TRANSACTION
            ? first.unit().kind() == CommitUnit.Kind.RELOAD || first.from().loading()
            : next.loads() && first.unit().kind() != next.unit().kind();
    return sharesBatch(next) && !mixes && !next.ordered() && !isBeyondLimit(next);
  }

  private boolean sharesBatch(DecodedChunk decoded) {
    return decoded.isWhole() && decoded.applied() == null && !fallback.suspects(decoded.unit());
  }

  private DecodedChunk take() {
    DecodedChunk decoded = waiting.remove();
    waitingRows -= decoded.weight();
    return decoded;
  }

  private static List<Change> changesOf(List<DecodedChunk> works) {
    List<Change> changes = new ArrayList<>();
    works.forEach(decoded -> changes.addAll(decoded.changes()));
    return changes;
  }

  private Batch batch(
      Flight flight,
      List<DecodedChunk> works,
      List<Change> changes,
      BatchPlan plan,
      boolean inOrder) {
    DecodedChunk first = works.get(0);
    DecodedChunk last = works.get(works.size() - 1);
    long bytes = 0;
    int transactions = 0;
    long rows = 0;
    for (DecodedChunk decoded : works) {
      bytes += decoded.bytes();
      rows += decoded.rows();
      transactions +=
          decoded.last() && decoded.unit().kind() == CommitUnit.Kind.TRANSACTION ? 1 : 0;
    }
    flightBytes += bytes;
    flight.unfinishedBatches++;
    open = last.last() ? null : flight;
    return new Batch(
        flight.turn,
        flight.worker,
        first.from(),
        last.from().after(last.unit()),
        last.unit(),
        first.first(),
        last.last(),
        plan.early(),
        plan.late(),
        changes,
        inOrder,
        first.applied(),
        transactions,
        rows,
        bytes);
  }

  /**
   * Takes note that a worker has finished a batch, in so much time. Notes come in any order.
   *
   * @param scanned whether it read a whole table, which a smaller batch would have had to do too
   */
  public void finished(Batch batch, long nanos, boolean scanned) {
    flightBytes -= batch.bytes();
    Flight flight =
        flights.stream().filter(each -> each.turn == batch.turn()).findFirst().orElseThrow();
    flight.unfinishedBatches--;
    if (batch.commits()) {
      flights.remove(flight);
      // The worker that was busy last goes first, so that a light load keeps one connection warm.
      idle.addFirst(flight.worker);
    }
    if (batch.begins() && batch.commits() && batch.applied() == null) {
      sizer.observe(batch.changes().size(), nanos, scanned);
    }
  }

  /** Whether everything that was offered is done, but for a unit whose end has not come. */
  public boolean isDrained() {
    return waiting.isEmpty() && flights.stream().allMatch(flight -> flight.unfinishedBatches == 0);
  }

  /** How many workers have a transaction open. */
  public int busyWorkers() {
    return flights.size();
  }
}
