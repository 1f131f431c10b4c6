package io.lockstep.scheduler.speculation;

import static java.util.Objects.requireNonNull;

import io.lockstep.protocol.ApplyProgress;
import io.lockstep.protocol.CommitUnit;
import io.lockstep.protocol.Stamp;
import io.lockstep.protocol.speculation.SpeculativeMessage;
import io.lockstep.scheduler.regroup.Chunk;
import io.lockstep.scheduler.regroup.Regrouper;
import java.util.HashMap;
import java.util.Iterator;
import java.util.List;
import java.util.Map;
import java.util.function.Predicate;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;

/**
 * Stands in front of a regrouper, and releases a speculative transaction's work in place of a
 * unit's ordinary copy when it is sure that the two are the same; or an early copy, if that comes
 * first. One thread owns it, and hands in the time.
 *
 * <p>An ordinary copy that comes first is kept back while its speculative transaction makes
 * progress, since it would only block on that transaction's row locks. The chunk for a speculative
 * transaction has one payload, its {@link Payload.Applied}.
 */
public final class SpeculationCoordinator {
  private static final long LAGGING_MILLIS = 5_000;

  /** Speculations are rolled back after this much silence: a dead source sends no abort. */
  private static final long ABANDONED_MILLIS = 60_000;

  private static final class Open {
    final long epoch;
    final SpeculativeTransaction transaction;
    long nextOrdinal;
    long activeAt;
    @Nullable CommitUnit committed;
    int rows;

    Open(long epoch, SpeculativeTransaction transaction) {
      this.epoch = epoch;
      this.transaction = transaction;
    }
  }

  private final Regrouper regrouper;
  private final EarlyCopyBuffer earlyCopies;
  private final Supplier<@Nullable SpeculativeTransaction> starter;
  private final ApplyProgress notBefore;
  private final Map<Long, Open> byXid = new HashMap<>();
  private @Nullable Chunk keptBack;

  /**
   * Whether the last unit came from speculative messages; only then may an early copy follow. An
   * ordinary copy is made later, and may leave out a table that has been suspended since.
   */
  private boolean lastWasAhead;

  private long newestEpoch;
  private long heardAt;
  private long now;

  /** The xid of the unit that is partly released (0 if it is no transaction), or -1 if none. */
  private long halfReleased = -1;

  /**
   * Takes speculative transactions from {@code starter}, which gives null if there is none.
   *
   * @param notBefore no speculation begins before this progress, up to which an earlier failure
   *     requires source order
   */
  public SpeculationCoordinator(
      Regrouper regrouper,
      EarlyCopyBuffer earlyCopies,
      Supplier<@Nullable SpeculativeTransaction> starter,
      ApplyProgress notBefore) {
    this.earlyCopies = earlyCopies;
    this.regrouper = regrouper;
    this.starter = starter;
    this.notBefore = notBefore;
  }

  public void offer(Stamp stamp, SpeculativeMessage message, int bytes) {
    CommitUnit unit = stamp.unit();
    noteEpoch(unit.epoch());
    Open open = byXid.get(unit.xid());
    if (open == null && stamp.ordinal() == 0 && message instanceof SpeculativeMessage.Rows) {
      open = begin(unit);
    }
    if (open == null || open.epoch != unit.epoch() || stamp.ordinal() < open.nextOrdinal) {
      return;
    }
    open.activeAt = now;
    if (stamp.ordinal() != open.nextOrdinal++ || message instanceof SpeculativeMessage.Abort) {
      giveUp(unit.xid());
    } else if (message instanceof SpeculativeMessage.Commit commit) {
      open.committed = unit;
      open.rows = commit.rows();
    } else {
      open.transaction.offer(unit, message, bytes);
    }
  }

  private @Nullable Open begin(CommitUnit unit) {
    SpeculativeTransaction transaction =
        unit.epoch() == newestEpoch
                && unit.xid() != halfReleased
                && regrouper.progress().hasReached(notBefore)
            ? starter.get()
            : null;
    if (transaction != null) {
      byXid.put(unit.xid(), new Open(unit.epoch(), transaction));
    }
    return byXid.get(unit.xid());
  }

  private void noteEpoch(long epoch) {
    heardAt = now;
    if (epoch > newestEpoch) {
      newestEpoch = epoch;
      giveUpIf(open -> true);
    }
  }

  private void giveUp(long xid) {
    Open open = byXid.isEmpty() ? null : byXid.remove(xid);
    if (open != null) {
      open.transaction.giveUp();
    }
  }

  private void giveUpIf(Predicate<Open> useless) {
    for (Iterator<Open> all = byXid.values().iterator(); all.hasNext(); ) {
      Open open = all.next();
      if (useless.test(open)) {
        open.transaction.giveUp();
        all.remove();
      }
    }
  }

  /** The next chunk, or null if there is none for now. */
  public @Nullable Chunk poll() {
    if (keptBack == null) {
      for (Open open : byXid.values()) {
        if (open.committed != null && regrouper.isNext(open.committed) && mayAdopt(open)) {
          return adopt(open, regrouper.progress());
        }
      }
      keptBack = regrouper.poll();
    }

    Chunk chunk = keptBack;
    if (chunk == null) {
      return earlyCopy();
    }
    noteEpoch(chunk.unit().epoch());
    Open twin = byXid.isEmpty() ? null : byXid.get(chunk.unit().xid());
    if (twin != null && twin.epoch == chunk.unit().epoch() && mayAdopt(twin)) {
      if (twin.committed == null) {
        return null;
      }
      return adopt(twin, chunk.from());
    }
    giveUp(chunk.unit().xid());
    keptBack = null;
    lastWasAhead = false;
    halfReleased = chunk.last() ? -1 : chunk.unit().xid();
    return chunk;
  }

  private @Nullable Chunk earlyCopy() {
    Chunk chunk = lastWasAhead ? earlyCopies.poll() : null;
    if (chunk != null) {
      giveUp(chunk.unit().xid());
    }
    return chunk;
  }

  /**
   * A speculation cannot commit while a large unit is partly released: only the next ordinary chunk
   * can finish or roll back that unit's open transaction.
   */
  private boolean mayAdopt(Open open) {
    return halfReleased < 0 && open.transaction.isAlive();
  }

  private Chunk adopt(Open open, ApplyProgress from) {
    CommitUnit unit = requireNonNull(open.committed);
    byXid.remove(unit.xid());
    keptBack = null;
    regrouper.pass(unit);
    lastWasAhead = true;
    return new Chunk(unit, from, List.of(open.transaction.adopt(open.rows)), 0, 0, true, true);
  }

  /**
   * Rolls back the speculations that have failed, lag, or are no longer needed. Call it after each
   * round of offers and polls.
   */
  public void review(long nowMillis) {
    now = nowMillis;
    Open awaited = keptBack == null ? null : byXid.get(keptBack.unit().xid());
    for (Open open : byXid.values()) {
      if (!open.transaction.isIdle() || !open.equals(awaited)) {
        open.activeAt = now;
      }
    }
    giveUpIf(
        open ->
            !open.transaction.isAlive()
                || now - open.activeAt > LAGGING_MILLIS
                || now - heardAt > ABANDONED_MILLIS
                || (open.committed != null
                    && keptBack == null
                    && regrouper.isBehind(open.committed)));
  }

  /** Whether a chunk is waiting for its speculative transaction. */
  public boolean isKeepingBack() {
    return keptBack != null;
  }
}
