package io.lockstep.it;

import io.lockstep.rig.Cluster;
import io.lockstep.rig.MigrationMix;
import io.lockstep.rig.TestStream;
import java.sql.SQLException;
import java.util.SplittableRandom;
import java.util.stream.LongStream;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.MethodSource;

/**
 * Seeded mixes of schema changes and writes, while the source connector runs and while it is
 * stopped. The source refuses no write, no task stops, and the target ends equal. {@code
 * -Dmix.seeds=N} runs more, from {@code -Dseed=N}.
 */
class MigrationMixIT {
  private static final int STEPS = 24;

  static LongStream seeds() {
    long first = Long.getLong("seed", 1);
    return LongStream.range(first, first + Integer.getInteger("mix.seeds", 2));
  }

  @ParameterizedTest(name = "seed {0}")
  @MethodSource("seeds")
  @Tag("slow")
  void theTargetEndsEqual(long seed) throws Exception {
    SplittableRandom random = new SplittableRandom(seed);
    try (TestStream link = Cluster.shared().link().withSource("publication.name", "lockstep")) {
      MigrationMix mix = new MigrationMix(link.source, random);
      try {
        link.start();
        boolean running = true;
        for (int step = 0; step < STEPS; step++) {
          mix.migrate();
          mix.write();
          if (random.nextInt(running ? 8 : 4) == 0) {
            running = toggle(link, mix, running);
          } else if (running && random.nextInt(5) == 0) {
            mix.note("catch up");
            link.awaitWell();
          } else if (running) {
            link.source.query("SELECT pg_sleep(?)", random.nextDouble(0.8));
          }
        }
        link.connect.resume(link.capture.name());
        link.awaitWell();
        mix.write();
        link.awaitWell();
      } catch (AssertionError | RuntimeException | SQLException e) {
        throw new AssertionError(
            "Seed "
                + seed
                + " in "
                + link.name
                + ", with "
                + link.differences()
                + " different, after:\n"
                + mix.history(),
            e);
      }
    }
  }

  private static boolean toggle(TestStream link, MigrationMix mix, boolean running) {
    mix.note(running ? "stop" : "resume");
    if (running) {
      link.stop(link.capture);
    } else {
      link.connect.resume(link.capture.name());
    }
    return !running;
  }
}
