package io.lockstep.it;

import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collections;
import java.util.EnumSet;
import java.util.List;
import java.util.Locale;
import java.util.Random;
import java.util.Set;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;

/**
 * The long set of crash tests: {@code -Dfaults=N} faults, shuffled by {@code -Dseed=N}. {@code
 * -Dkind=PART} deals only those with that in their name. Those that wait for no timeout and no JVM
 * to start are dealt five times as often as the rest.
 */
class CrashLong {
  private static final Set<FaultInjector.Fault> QUICK =
      EnumSet.of(
          FaultInjector.Fault.CRASH_THE_TARGET,
          FaultInjector.Fault.CRASH_THE_SOURCE,
          FaultInjector.Fault.CUT_A_COMMIT,
          FaultInjector.Fault.RESTORE_THE_TARGET,
          FaultInjector.Fault.RENAME_THE_SINK,
          FaultInjector.Fault.CHANGE_THE_FORMAT,
          FaultInjector.Fault.ADD_PARTITIONS);

  @Test
  void survivesEveryFault() throws Exception {
    long seed = Long.getLong("seed", 1);
    List<FaultInjector.Fault> round =
        Arrays.stream(FaultInjector.Fault.values())
            .filter(kind -> kind.name().contains(System.getProperty("kind", "")))
            .flatMap(kind -> Collections.nCopies(QUICK.contains(kind) ? 5 : 1, kind).stream())
            .toList();
    List<FaultInjector.Fault> faults =
        IntStream.range(0, Integer.getInteger("faults", 240))
            .mapToObj(i -> round.get(i % round.size()))
            .collect(Collectors.toCollection(ArrayList::new));
    Collections.shuffle(faults, new Random(seed));
    try (FaultInjector faultInjector = new FaultInjector("crash-long-" + seed, seed)) {
      for (int i = 0; i < faults.size(); i++) {
        long started = System.nanoTime();
        faultInjector.deal(faults.get(i));
        System.out.printf(
            Locale.ROOT,
            "Fault %d of %d, %s: caught up after %.1f s%n",
            i + 1,
            faults.size(),
            faults.get(i),
            (System.nanoTime() - started) / 1e9);
      }
      faultInjector.bank.finish();
      System.out.printf(
          Locale.ROOT,
          "%d faults, %,d snapshots checked, none torn, tables equal%n",
          faults.size(),
          faultInjector.bank.snapshotsChecked());
    }
  }
}
