package io.lockstep.it;

import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.Locale;
import java.util.Random;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;

/**
 * The long set of crash tests: {@code -Dfaults=N} faults, shuffled by {@code -Dseed=N}, with each
 * kind as often as any other.
 */
class CrashLong {
  @Test
  void survivesEveryFault() throws Exception {
    long seed = Long.getLong("seed", 1);
    Havoc.Fault[] kinds = Havoc.Fault.values();
    List<Havoc.Fault> faults =
        IntStream.range(0, Integer.getInteger("faults", 210))
            .mapToObj(i -> kinds[i % kinds.length])
            .collect(Collectors.toCollection(ArrayList::new));
    Collections.shuffle(faults, new Random(seed));
    try (Havoc havoc = new Havoc("crash-long-" + seed, seed)) {
      for (int i = 0; i < faults.size(); i++) {
        long started = System.nanoTime();
        havoc.deal(faults.get(i));
        System.out.printf(
            Locale.ROOT,
            "Fault %d of %d, %s: caught up after %.1f s%n",
            i + 1,
            faults.size(),
            faults.get(i),
            (System.nanoTime() - started) / 1e9);
      }
      havoc.bank.finish();
      System.out.printf(
          Locale.ROOT,
          "%d faults, %,d snapshots checked, none torn, tables equal%n",
          faults.size(),
          havoc.bank.snapshotsChecked());
    }
  }
}
