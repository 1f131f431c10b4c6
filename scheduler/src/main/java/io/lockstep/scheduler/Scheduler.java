package io.lockstep.scheduler;

import io.lockstep.protocol.Unit;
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
    final KeySet keys;
    final boolean alone;
    int unfinishedBatches;

    Flight(long turn, int worker, KeySet keys, boolean alone) {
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
  private final Caution caution;
  private final Pace pace;
  private final ArrayDeque<Work> waiting = new ArrayDeque<>();
  private final ArrayDeque<Integer> idle = new ArrayDeque<>();
  private final ArrayDeque<Flight> flights = new ArrayDeque<>();
  private long waitingRows;
  private long flightBytes;
  private long nextTurn;
  private long limit = NO_LIMIT;

  /** The flight of a large unit whose last chunk has not been handed out. */
  private @Nullable Flight open;

  /** A scheduler whose unfinished batches hold about {@code flightBudget} bytes at most. */
  public Scheduler(int workers, long flightBudget, Caution caution) {
    this(workers, flightBudget, caution, Pace.USUAL_AIM_NANOS);
  }

  /**
   * A scheduler for a target that applications write too: one short batch at a time, each in source
   * order.
   */
  public static Scheduler besideWriters(long flightBudget, Caution caution) {
    return new Scheduler(
        1,
        flightBudget,
        new Caution(caution.inOrderUntil(), Long.MAX_VALUE, caution.suspect()),
        Pace.USUAL_AIM_NANOS / 3);
  }

  private Scheduler(int workers, long flightBudget, Caution caution, long aimNanos) {
    this.pace = new Pace(aimNanos);
    this.workers = workers;
    this.flightBudget = flightBudget;
    this.caution = caution;
    for (int worker = 0; worker < workers; worker++) {
      idle.add(worker);
    }
  }

  public void offer(Work work) {
    waiting.add(work);
    waitingRows += work.weight();
  }

  /** Hands out no unit that ends after this LSN, but for the rest of one that it has begun. */
  public void limit(long lsn) {
    limit = lsn;
  }

  private boolean isBeyondLimit(Work work) {
    return work.unit().to().lsn() > limit;
  }

  /** Whether everything up to the limit has committed, as shown by a unit from after it. */
  public boolean hasReachedLimit() {
    return flights.isEmpty() && !waiting.isEmpty() && isBeyondLimit(waiting.element());
  }

  /** Whether any row is waiting to be handed out. */
  public boolean hasWaitingRows() {
    return waiting.stream().anyMatch(work -> work.rows() > 0);
  }

  /** The next batch to hand to its worker, or null if there is none for now. */
  public @Nullable Batch next(long nowNanos) {
    Work head = waiting.peek();
    if (head == null) {
      return null;
    }
    boolean inOrder = caution.wantsOrder(head.from(), nowNanos);
    if (open != null) {
      return open.unfinishedBatches < CHUNKS_AHEAD ? continueOpen(open, inOrder) : null;
    }
    if (isBeyondLimit(head)
        || idle.isEmpty()
        || flightBytes >= flightBudget
        || (!flights.isEmpty() && flights.getLast().alone)) {
      return null;
    }
    List<Work> works = head.isWhole() ? takeWholeUnits(inOrder) : List.of(take());
    List<Change> changes = changesOf(works);
    inOrder |= head.ordered();
    boolean alone = inOrder || head.speculated() || !head.isWhole() || workers == 1;
    Plan plan =
        inOrder
            ? Plan.inOrder()
            : alone
                ? Plan.allLate(changes)
                : Plan.around(changes, flights.stream().map(flight -> flight.keys).toList());
    Flight flight = new Flight(nextTurn++, idle.removeFirst(), plan.keys(), alone);
    flights.add(flight);
    return batch(flight, works, changes, plan, inOrder);
  }

  /** The open unit's next chunk; or a first chunk, which takes the place of a unit given up. */
  private Batch continueOpen(Flight flight, boolean cautious) {
    Work work = take();
    boolean inOrder = cautious || work.ordered();
    return batch(
        flight,
        List.of(work),
        work.changes(),
        inOrder ? Plan.inOrder() : Plan.allLate(work.changes()),
        inOrder);
  }

  private List<Work> takeWholeUnits(boolean inOrder) {
    int rows = pace.rows(waitingRows, inOrder ? 1 : idle.size());
    long bytes = flightBudget / Math.min(workers, 4);
    List<Work> works = new ArrayList<>();
    Set<Table> tables = new HashSet<>();
    Table last = null;
    Work work;
    do {
      work = take();
      for (Change change : work.changes()) {
        if (!change.table().equals(last)) {
          last = change.table();
          tables.add(last);
        }
      }
      works.add(work);
      rows -= work.weight();
      bytes -= work.bytes();
    } while (rows > 0
        && bytes > 0
        && tables.size() < MOST_TABLES
        && sharesBatch(work)
        && !waiting.isEmpty()
        && mayFollow(works.get(0), waiting.element()));
    return works;
  }

  /**
   * A load's rows may overwrite others, so they must not collapse with a transaction's. And the
   * server refuses DDL while the deferred checks of earlier transactions in the batch are pending.
   */
  private boolean mayFollow(Work first, Work next) {
    boolean mixes =
        next.unit().kind() == Unit.Kind.TRANSACTION
            ? first.unit().kind() == Unit.Kind.RELOAD || first.from().loading()
            : next.loads() && first.unit().kind() != next.unit().kind();
    return sharesBatch(next) && !mixes && !next.ordered() && !isBeyondLimit(next);
  }

  private boolean sharesBatch(Work work) {
    return work.isWhole() && !work.speculated() && !caution.suspects(work.unit());
  }

  private Work take() {
    Work work = waiting.remove();
    waitingRows -= work.weight();
    return work;
  }

  private static List<Change> changesOf(List<Work> works) {
    List<Change> changes = new ArrayList<>();
    works.forEach(work -> changes.addAll(work.changes()));
    return changes;
  }

  private Batch batch(
      Flight flight, List<Work> works, List<Change> changes, Plan plan, boolean inOrder) {
    Work first = works.get(0);
    Work last = works.get(works.size() - 1);
    long bytes = 0;
    int transactions = 0;
    long rows = 0;
    for (Work work : works) {
      bytes += work.bytes();
      rows += work.rows();
      transactions += work.last() && work.unit().kind() == Unit.Kind.TRANSACTION ? 1 : 0;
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
        first.speculated(),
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
    if (batch.begins() && batch.commits() && !batch.speculated()) {
      pace.observe(batch.changes().size(), nanos, scanned);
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
