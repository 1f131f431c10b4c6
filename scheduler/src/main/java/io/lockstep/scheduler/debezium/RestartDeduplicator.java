package io.lockstep.scheduler.debezium;

import java.util.ArrayList;
import java.util.List;
import java.util.function.Consumer;
import java.util.stream.IntStream;
import org.jspecify.annotations.Nullable;

/**
 * Drops the events that Debezium sends twice when it restarts inside a transaction. After a restart
 * {@code total_order} may count from 1 again, beginning at any event already sent or at the next,
 * so it cannot identify a duplicate. The LSN does: an event below the highest LSN passed on is
 * dropped. Events that share that LSN, such as the rows of a COPY, are aligned by their content. If
 * no alignment fits, or several do, it reports damage.
 */
final class RestartDeduplicator {
  /** Events with one LSN that were sent further apart than this may be of two connector runs. */
  private static final long RESTART_MILLIS = 1_000;

  private final Consumer<DebeziumEvent> out;
  private final Consumer<String> damage;

  /** The events passed on that have the highest LSN, and the new numbering's with that LSN. */
  private final List<DebeziumEvent> group = new ArrayList<>();

  private final List<DebeziumEvent> again = new ArrayList<>();
  private long passedOn;
  private boolean renumbered;
  private @Nullable DebeziumEvent previous;
  private boolean joining;
  private boolean fromGroupStart;

  /** An earlier numbering's event that followed a gap. The next new event must not be past it. */
  private @Nullable DebeziumEvent beyondHole;

  RestartDeduplicator(Consumer<DebeziumEvent> out, Consumer<String> damage) {
    this.out = out;
    this.damage = damage;
  }

  /**
   * Begins a new numbering.
   *
   * @param mayBeginMidway whether its first event may be other than the transaction's first
   */
  void renumber(boolean mayBeginMidway, @Nullable DebeziumEvent leftOver) {
    join();
    renumbered |= mayBeginMidway;
    previous = null;
    joining = !group.isEmpty();
    fromGroupStart = !mayBeginMidway && passedOn == group.size();
    if (beyondHole == null
        && leftOver != null
        && (group.isEmpty()
            || (leftOver.place().lsn() >= lsn() && group.stream().noneMatch(leftOver::repeats)))) {
      beyondHole = leftOver;
    }
  }

  private long lsn() {
    return group.get(0).place().lsn();
  }

  void add(DebeziumEvent event) {
    if (renumbered
        && previous != null
        && previous.place().lsn() >= event.place().lsn()
        && (previous.place().lsn() > event.place().lsn()
            || Math.abs(event.millis() - previous.millis()) > RESTART_MILLIS)) {
      damage.accept("the connector restarted inside it twice, and mixed two numberings");
    }
    previous = event;
    if (joining && event.place().lsn() < lsn()) {
      fromGroupStart = true;
    } else if (joining && event.place().lsn() == lsn()) {
      again.add(event);
    } else {
      join();
      passOn(event);
    }
  }

  /** Ends the transaction, and returns how many events it had. */
  long end() {
    join();
    if (beyondHole != null) {
      damage.accept("one of its events was never sent again");
    }
    return passedOn;
  }

  private void join() {
    joining = false;
    if (again.isEmpty()) {
      return;
    }
    // Find where the resent events start in the group. Never at index 1: after just one event of an
    // LSN, Debezium skips the whole LSN.
    int[] starts =
        IntStream.rangeClosed(0, fromGroupStart ? 0 : group.size())
            .filter(start -> start != 1 && fits(start))
            .toArray();
    List<DebeziumEvent> fresh = List.of();
    if (starts.length == 1) {
      fresh =
          List.copyOf(
              again.subList(Math.min(again.size(), group.size() - starts[0]), again.size()));
    } else {
      damage.accept(
          "the connector sent part of it again, and "
              + (starts.length == 0
                  ? "the two parts disagree"
                  : "rows with no key do not show where the parts meet"));
    }
    again.clear();
    fresh.forEach(this::passOn);
  }

  private boolean fits(int start) {
    if (start == group.size()) {
      return !again.get(0).keyed() || group.stream().noneMatch(again.get(0)::repeats);
    }
    return IntStream.range(0, Math.min(again.size(), group.size() - start))
        .allMatch(i -> again.get(i).repeats(group.get(start + i)));
  }

  private void passOn(DebeziumEvent event) {
    if (beyondHole != null && event.place().lsn() > beyondHole.place().lsn()) {
      damage.accept("one of its events was never sent again");
    }
    beyondHole = null;
    if (!group.isEmpty() && lsn() > event.place().lsn()) {
      damage.accept("the connector restarted inside it, and numbered its events out of order");
    }
    if (!group.isEmpty() && lsn() != event.place().lsn()) {
      group.clear();
    }
    group.add(event);
    passedOn++;
    out.accept(event);
  }
}
