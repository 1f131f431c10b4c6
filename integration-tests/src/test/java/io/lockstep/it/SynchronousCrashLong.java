package io.lockstep.it;

import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.Locale;
import java.util.Random;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;

/**
 * The long crash run of synchronous nodes: {@code -Dfaults=N} faults, shuffled by {@code -Dseed=N}.
 * {@code -Dkind=PART} deals only those with that in their name. Those that wait for no JVM are
 * dealt three times as often as the rest.
 */
class SynchronousCrashLong {
  @Test
  void keepsThePromisesThroughEveryFault() throws Exception {
    long seed = Long.getLong("seed", 1);
    List<SynchronousFaults.Fault> round =
        Stream.of(SynchronousFaults.Fault.values())
            .filter(kind -> kind.name().contains(System.getProperty("kind", "")))
            .flatMap(
                kind ->
                    Collections.nCopies(kind.name().matches(".*(WORKER|BROKER)") ? 1 : 3, kind)
                        .stream())
            .toList();
    List<SynchronousFaults.Fault> faults = new ArrayList<>();
    IntStream.range(0, Integer.getInteger("faults", 210))
        .forEach(i -> faults.add(round.get(i % round.size())));
    Collections.shuffle(faults, new Random(seed));
    try (SynchronousFaults injector = new SynchronousFaults("synchronous-long-" + seed, seed, 2)) {
      for (int i = 0; i < faults.size(); i++) {
        long started = System.nanoTime();
        injector.deal(faults.get(i));
        System.out.printf(
            Locale.ROOT,
            "Fault %d of %d, %s: all commit after %.1f s%n",
            i + 1,
            faults.size(),
            faults.get(i),
            (System.nanoTime() - started) / 1e9);
      }
      injector.finish();
      System.out.println(
          faults.size() + " faults, " + injector.bank.summary() + ", every promise kept");
    }
  }
}
