package io.lockstep.protocol.regroup;

import static java.util.Objects.requireNonNull;

import io.lockstep.protocol.Cursor;
import io.lockstep.protocol.Hint;
import io.lockstep.protocol.Stamp;
import io.lockstep.protocol.Unit;
import java.util.HashMap;
import java.util.Iterator;
import java.util.List;
import java.util.Map;
import java.util.function.Predicate;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;

/**
 * Stands in front of a regrouper, and releases a speculator's work in place of a unit's ordinary
 * copy when it is sure that the two are the same; or a preview, if that comes first. One thread
 * owns it, and hands in the time.
 *
 * <p>An ordinary copy that comes first is kept back while its speculator gets on, since it would
 * only run into that one's locks. A chunk that stands for a speculator's work has no entries.
 */
public final class Speculations<T> {
  private static final long LAGGING_MILLIS = 5_000;

  /** A source that has gone cannot say that its transactions are over. */
  private static final long ABANDONED_MILLIS = 60_000;

  private static final class Open {
    final long run;
    final Speculator speculator;
    long nextOrdinal;
    long activeAt;
    @Nullable Unit committed;
    int rows;

    Open(long run, Speculator speculator) {
      this.run = run;
      this.speculator = speculator;
    }
  }

  private final Regrouper<T> regrouper;
  private final Previews<T> previews;
  private final Supplier<@Nullable Speculator> spare;
  private final Cursor notBefore;
  private final Map<Long, Open> byXid = new HashMap<>();
  private @Nullable Chunk<T> keptBack;

  /**
   * Whether the last unit came from hints. An ordinary copy is made later than a preview, and may
   * leave out a table that has been withheld since; so no preview may follow one.
   */
  private boolean onHints;

  private long newestRun;
  private long heardAt;
  private long now;

  /**
   * The transaction of which some chunks have been released and not the last, or 0 for another
   * unit; or -1.
   */
  private long halfReleased = -1;

  /**
   * Takes speculators from {@code spare}, which gives null if there is none.
   *
   * @param notBefore no speculation begins until the stream is here, because one failed in its turn
   */
  public Speculations(
      Regrouper<T> regrouper,
      Previews<T> previews,
      Supplier<@Nullable Speculator> spare,
      Cursor notBefore) {
    this.previews = previews;
    this.regrouper = regrouper;
    this.spare = spare;
    this.notBefore = notBefore;
  }

  public void offer(Stamp stamp, Hint hint, int bytes) {
    Unit unit = stamp.unit();
    noteRun(unit.run());
    Open open = byXid.get(unit.xid());
    if (open == null && stamp.ordinal() == 0 && hint instanceof Hint.Rows) {
      open = begin(unit);
    }
    if (open == null || open.run != unit.run() || stamp.ordinal() < open.nextOrdinal) {
      return;
    }
    open.activeAt = now;
    if (stamp.ordinal() != open.nextOrdinal++ || hint instanceof Hint.Abort) {
      giveUpIf(open::equals);
    } else if (hint instanceof Hint.Commit commit) {
      open.committed = unit;
      open.rows = commit.rows();
    } else {
      open.speculator.offer(unit, hint, bytes);
    }
  }

  private @Nullable Open begin(Unit unit) {
    Speculator speculator =
        unit.run() == newestRun
                && unit.xid() != halfReleased
                && regrouper.cursor().hasReached(notBefore)
            ? spare.get()
            : null;
    if (speculator != null) {
      byXid.put(unit.xid(), new Open(unit.run(), speculator));
    }
    return byXid.get(unit.xid());
  }

  private void noteRun(long run) {
    heardAt = now;
    if (run > newestRun) {
      newestRun = run;
      giveUpIf(open -> true);
    }
  }

  private void giveUpIf(Predicate<Open> useless) {
    for (Iterator<Open> all = byXid.values().iterator(); all.hasNext(); ) {
      Open open = all.next();
      if (useless.test(open)) {
        open.speculator.giveUp();
        all.remove();
      }
    }
  }

  /** The next chunk, or null if there is none for now. */
  public @Nullable Chunk<T> poll() {
    if (keptBack == null) {
      for (Open open : byXid.values()) {
        if (open.committed != null && regrouper.isNext(open.committed) && mayAdopt(open)) {
          return adopt(open, regrouper.cursor());
        }
      }
      keptBack = regrouper.poll();
    }

    Chunk<T> chunk = keptBack;
    if (chunk == null) {
      return preview();
    }
    noteRun(chunk.unit().run());
    Open twin = byXid.isEmpty() ? null : byXid.get(chunk.unit().xid());
    if (twin != null && twin.run == chunk.unit().run() && mayAdopt(twin)) {
      if (twin.committed == null) {
        return null;
      }
      return adopt(twin, chunk.from());
    }
    if (twin != null) {
      giveUpIf(twin::equals);
    }
    keptBack = null;
    onHints = false;
    halfReleased = chunk.last() ? -1 : chunk.unit().xid();
    return chunk;
  }

  private @Nullable Chunk<T> preview() {
    Chunk<T> chunk = onHints ? previews.poll() : null;
    Open twin = chunk == null ? null : byXid.get(chunk.unit().xid());
    if (twin != null) {
      giveUpIf(twin::equals);
    }
    return chunk;
  }

  /** A worker that has half of a unit must get the next chunk itself, to go on or to roll back. */
  private boolean mayAdopt(Open open) {
    return halfReleased < 0 && open.speculator.isAlive();
  }

  private Chunk<T> adopt(Open open, Cursor from) {
    Unit unit = requireNonNull(open.committed);
    byXid.remove(unit.xid());
    keptBack = null;
    regrouper.pass(unit);
    onHints = true;
    open.speculator.adopt(unit);
    return new Chunk<>(unit, from, List.of(), 0, true, true, open.rows);
  }

  /** Gives up what can come to nothing. Call it after each round of offers and polls. */
  public void review(long nowMillis) {
    now = nowMillis;
    Open awaited = keptBack == null ? null : byXid.get(keptBack.unit().xid());
    for (Open open : byXid.values()) {
      if (!open.speculator.isIdle() || !open.equals(awaited)) {
        open.activeAt = now;
      }
    }
    giveUpIf(
        open ->
            !open.speculator.isAlive()
                || now - open.activeAt > LAGGING_MILLIS
                || now - heardAt > ABANDONED_MILLIS
                || (open.committed != null
                    && keptBack == null
                    && regrouper.isBehind(open.committed)));
  }

  /** Whether a chunk is waiting for its speculator. */
  public boolean isKeepingBack() {
    return keptBack != null;
  }
}
