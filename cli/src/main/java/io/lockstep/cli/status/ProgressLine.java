package io.lockstep.cli.status;

import io.lockstep.postgres.state.Progress;
import java.util.ArrayDeque;
import java.util.Deque;
import java.util.Locale;

/** Turns readings of a stream's progress into one line. */
public final class ProgressLine {
  private static final int WINDOW = 10;

  private record Reading(long nanos, Progress progress) {}

  private final Deque<Reading> readings = new ArrayDeque<>();

  public String describe(Progress progress) {
    readings.add(new Reading(System.nanoTime(), progress));
    Reading oldest = readings.size() > WINDOW ? readings.remove() : readings.element();
    double rate =
        (progress.changes() - oldest.progress().changes())
            * 1e9
            / Math.max(1, readings.getLast().nanos() - oldest.nanos());
    int busy =
        readings.stream().mapToInt(reading -> reading.progress().busyConnections()).max().orElse(0);
    return String.format(
        Locale.ROOT,
        "%-9s %,11d rows  %,8.0f rows/s  %s  %d busy connections",
        progress.loading() ? "loading" : "streaming",
        progress.changes(),
        rate,
        progress.loading()
            ? String.format(
                Locale.ROOT,
                "%3.0f%%%s",
                Math.floor(100 * progress.loadedShare()),
                timeLeft(progress))
            : String.format(Locale.ROOT, "lag %5.2f s", progress.lagSeconds()),
        busy);
  }

  /** How long a load will take yet, to follow its percentage; or nothing if that is unknown. */
  public static String timeLeft(Progress progress) {
    return progress
        .loadTimeLeft(System.currentTimeMillis())
        .map(
            left ->
                String.format(
                    Locale.ROOT,
                    ", %d:%02d:%02d left",
                    left.toHours(),
                    left.toMinutesPart(),
                    left.toSecondsPart()))
        .orElse("");
  }
}
