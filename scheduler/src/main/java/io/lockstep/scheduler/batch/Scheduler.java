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
  private static final class InFlight {
    final long turn;
    final int worker;
    final WriteSet keys;
    final boolean alone;
    int unfinishedBatches;

    /** Whether it has a whole unit, which must not be rolled back with a later one. */
    boolean holdsUnits;

    InFlight(long turn, int worker, WriteSet keys, boolean alone) {
      this.turn = turn;
      this.worker = worker;
      this.keys = keys;
      this.alone = alone;
    }
  }

  public static final long NO_LIMIT = Long.MAX_VALUE;

  /** A large unit's unfinished chunks: one is applied while the next is made ready. */
  private static final int CHUNKS_AHEAD = 2;

  /**
   * Caps the tables in a batch: each table and index takes a lock, and the server's lock table is
   * small.
   */
  private static final int MOST_TABLES = 64;

  private final int workers;
  private final long inFlightBudget;
  private final SerialFallback fallback;
  private final BatchSizer sizer;
  private final ArrayDeque<DecodedChunk> waiting = new ArrayDeque<>();
  private final ArrayDeque<Integer> idle = new ArrayDeque<>();
  private final ArrayDeque<InFlight> inFlight = new ArrayDeque<>();
  private long waitingRows;
  private long waitingBytes;
  private int waitingHeld;
  private long inFlightBytes;
  private long nextTurn;
  private long limit = NO_LIMIT;

  /** The source epoch whose held unit last moved the LSN, or 0 outside a hold. */
  private long holdingEpoch;

  /** The in-flight transaction whose last batch has not been handed out. */
  private @Nullable InFlight open;

  /** A scheduler whose unfinished batches hold about {@code inFlightBudget} bytes at most. */
  public Scheduler(int workers, long inFlightBudget, SerialFallback fallback) {
    this(workers, inFlightBudget, fallback, BatchSizer.USUAL_AIM_NANOS);
  }

  /**
   * A scheduler for a target that applications write too: one short batch at a time, each in source
   * order.
   */
  public static Scheduler serial(long inFlightBudget, SerialFallback fallback) {
    return new Scheduler(
        1,
        inFlightBudget,
        new SerialFallback(fallback.inOrderUntil(), Long.MAX_VALUE, fallback.suspect()),
        BatchSizer.USUAL_AIM_NANOS / 3);
  }

  private Scheduler(int workers, long inFlightBudget, SerialFallback fallback, long aimNanos) {
    this.sizer = new BatchSizer(aimNanos);
    this.workers = workers;
    this.inFlightBudget = inFlightBudget;
    this.fallback = fallback;
    for (int worker = 0; worker < workers; worker++) {
      idle.add(worker);
    }
  }

  public void offer(DecodedChunk offered) {
    DecodedChunk decoded = continueHold(offered);
    waiting.add(decoded);
    waitingRows += decoded.weight();
    waitingBytes += decoded.bytes();
    waitingHeld += decoded.held() ? 1 : 0;
  }

  /**
   * Holds an earlier epoch's units after a later one's held unit, up to a reload, since they do not
   * know which rows it left out.
   */
  private DecodedChunk continueHold(DecodedChunk decoded) {
    CommitUnit unit = decoded.unit();
    if (!decoded.last()) {
      return decoded;
    }
    if (unit.epoch() < holdingEpoch && unit.kind() != CommitUnit.Kind.RELOAD) {
      return decoded.asHeld();
    }
    if (!decoded.held()) {
      holdingEpoch = 0;
    } else if (unit.to().lsn() != decoded.from().position().lsn()) {
      holdingEpoch = unit.epoch();
    }
    return decoded;
  }

  /** Hands out no unit that ends after this LSN, except the rest of one already begun. */
  public void limit(long lsn) {
    limit = lsn;
  }

  private boolean isBeyondLimit(DecodedChunk decoded) {
    return decoded.unit().to().lsn() > limit;
  }

  /** Whether everything up to the limit has committed, as shown by a unit from after it. */
  public boolean hasReachedLimit() {
    return inFlight.isEmpty() && !waiting.isEmpty() && isBeyondLimit(waiting.element());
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
    if (awaitsEndOfHold()
        || isBeyondLimit(head)
        || idle.isEmpty()
        || inFlightBytes >= inFlightBudget
        || (!inFlight.isEmpty() && inFlight.getLast().alone)) {
      return null;
    }
    List<DecodedChunk> chunks = head.isWhole() ? takeWholeUnits(inOrder) : List.of(take());
    List<Change> changes = changesOf(chunks);
    inOrder |= head.ordered();
    boolean alone =
        inOrder || head.applied() != null || !head.isWhole() || head.held() || workers == 1;
    BatchPlan plan =
        inOrder
            ? BatchPlan.inOrder()
            : alone
                ? BatchPlan.allDependent(changes)
                : BatchPlan.splitByDependency(
                    changes, inFlight.stream().map(transaction -> transaction.keys).toList());
    InFlight transaction = new InFlight(nextTurn++, idle.removeFirst(), plan.keys(), alone);
    inFlight.add(transaction);
    return batch(transaction, chunks, changes, plan, inOrder);
  }

  /**
   * Batches the open unit's next chunk, the first chunk of a unit that replaces it, or what follows
   * a held unit.
   */
  private Batch continueOpen(InFlight transaction, boolean cautious) {
    DecodedChunk head = waiting.element();
    boolean inOrder = cautious || head.ordered();
    List<DecodedChunk> chunks =
        head.isWhole() && head.held() ? takeWholeUnits(true) : List.of(take());
    List<Change> changes = changesOf(chunks);
    return batch(
        transaction,
        chunks,
        changes,
        inOrder ? BatchPlan.inOrder() : BatchPlan.allDependent(changes),
        inOrder);
  }

  /**
   * Whether only held units are waiting, and there is room for more. They are not begun yet, since
   * their DDL would lock readers out while the source waits for its snapshot.
   */
  private boolean awaitsEndOfHold() {
    return open == null && waitingHeld == waiting.size() && waitingBytes < inFlightBudget / 4;
  }

  private List<DecodedChunk> takeWholeUnits(boolean inOrder) {
    int rows = sizer.rows(waitingRows, inOrder ? 1 : idle.size());
    long bytes = inFlightBudget / Math.min(workers, 4);
    List<DecodedChunk> chunks = new ArrayList<>();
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
      chunks.add(decoded);
      rows -= decoded.weight();
      bytes -= decoded.bytes();
    } while (rows > 0
        && bytes > 0
        && tables.size() < MOST_TABLES
        && sharesBatch(decoded)
        && !waiting.isEmpty()
        && mayFollow(chunks.get(0), waiting.element()));
    return chunks;
  }

  /**
   * Whether {@code next} may join the batch. A load's rows may overwrite others, so they must not
   * collapse with a transaction's. And the server refuses DDL while the deferred checks of earlier
   * transactions in the batch are pending.
   */
  private boolean mayFollow(DecodedChunk first, DecodedChunk next) {
    boolean mixes =
        next.unit().kind() == CommitUnit.Kind.TRANSACTION
            ? first.unit().kind() == CommitUnit.Kind.RELOAD || first.from().loading()
            : next.loads() && first.unit().kind() != next.unit().kind();
    return sharesBatch(next)
        && next.held() == first.held()
        && !mixes
        && !next.ordered()
        && !isBeyondLimit(next);
  }

  private boolean sharesBatch(DecodedChunk decoded) {
    return decoded.isWhole()
        && decoded.applied() == null
        && !decoded.changesSchema()
        && !fallback.suspects(decoded.unit());
  }

  private DecodedChunk take() {
    DecodedChunk decoded = waiting.remove();
    waitingRows -= decoded.weight();
    waitingBytes -= decoded.bytes();
    waitingHeld -= decoded.held() ? 1 : 0;
    return decoded;
  }

  private static List<Change> changesOf(List<DecodedChunk> chunks) {
    List<Change> changes = new ArrayList<>();
    chunks.forEach(decoded -> changes.addAll(decoded.changes()));
    return changes;
  }

  private Batch batch(
      InFlight transaction,
      List<DecodedChunk> chunks,
      List<Change> changes,
      BatchPlan plan,
      boolean inOrder) {
    DecodedChunk first = chunks.get(0);
    DecodedChunk last = chunks.get(chunks.size() - 1);
    long bytes = 0;
    int transactions = 0;
    long rows = 0;
    for (DecodedChunk decoded : chunks) {
      bytes += decoded.bytes();
      rows += decoded.rows();
      transactions +=
          decoded.last() && decoded.unit().kind() == CommitUnit.Kind.TRANSACTION ? 1 : 0;
    }
    inFlightBytes += bytes;
    transaction.unfinishedBatches++;
    boolean begins = first.first() && !transaction.holdsUnits;
    transaction.holdsUnits |= last.held();
    open = last.commits() ? null : transaction;
    return new Batch(
        transaction.turn,
        transaction.worker,
        first.from(),
        last.from().after(last.unit()),
        last.unit(),
        begins,
        last.commits(),
        first.first(),
        last.last(),
        plan.independent(),
        plan.dependent(),
        changes,
        inOrder,
        first.applied(),
        transactions,
        rows,
        bytes);
  }

  /**
   * Records that a worker has finished a batch, which took {@code nanos}. Any order will do.
   *
   * @param scanned whether it read a whole table, which a smaller batch would have had to do too
   */
  public void finished(Batch batch, long nanos, boolean scanned) {
    inFlightBytes -= batch.bytes();
    InFlight transaction =
        inFlight.stream().filter(each -> each.turn == batch.turn()).findFirst().orElseThrow();
    transaction.unfinishedBatches--;
    if (batch.commits()) {
      inFlight.remove(transaction);
      // The worker that was busy last goes first, so that a light load keeps one connection warm.
      idle.addFirst(transaction.worker);
    }
    if (batch.begins() && batch.commits() && batch.applied() == null) {
      sizer.observe(batch.changes().size(), nanos, scanned);
    }
  }

  /** Whether everything that was offered is done, but for units whose end has not come. */
  public boolean isDrained() {
    return (waiting.isEmpty() || awaitsEndOfHold())
        && inFlight.stream().allMatch(transaction -> transaction.unfinishedBatches == 0);
  }

  /** How many workers have a transaction open. */
  public int busyWorkers() {
    return inFlight.size();
  }
}
