package io.lockstep.simulation;

import static java.util.stream.Collectors.toSet;
import static org.assertj.core.api.Assertions.assertThat;

import java.util.EnumSet;
import java.util.Set;
import java.util.stream.LongStream;
import org.junit.jupiter.api.Test;

/** {@code -Dsimulation.seed=N} runs one seed, and {@code -Dsimulation.seeds=N} so many. */
class SimulationTest {
  private static final long SEEDS = Long.getLong("simulation.seeds", 600);

  private static LongStream seeds() {
    Long one = Long.getLong("simulation.seed");
    return one == null ? LongStream.range(0, SEEDS) : LongStream.of(one);
  }

  @Test
  void keepsThePromisesUnderEveryFault() {
    Set<Simulation.Event> seen =
        seeds().boxed().flatMap(seed -> Simulation.run(seed, false).seen.stream()).collect(toSet());
    assertThat(seen)
        .containsAll(
            seeds().count() == 1
                ? Set.of()
                : EnumSet.complementOf(EnumSet.of(Simulation.Event.LOSS_NOTICED)));
  }

  @Test
  void aLostRecordIsNoticedOrMadeUpFor() {
    long noticed =
        seeds()
            .filter(seed -> Simulation.run(seed, true).seen.contains(Simulation.Event.LOSS_NOTICED))
            .count();
    assertThat(noticed).isGreaterThanOrEqualTo(seeds().count() / 50);
  }

  @Test
  void synchronousNodesKeepTheirPromisesUnderEveryFault() {
    Set<RoundsSimulation.Event> seen =
        seeds().boxed().flatMap(seed -> RoundsSimulation.run(seed).seen.stream()).collect(toSet());
    assertThat(seen)
        .containsAll(seeds().count() == 1 ? Set.of() : EnumSet.allOf(RoundsSimulation.Event.class));
  }
}
