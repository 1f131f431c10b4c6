package io.lockstep.simulation;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import java.io.File;
import java.lang.reflect.InvocationTargetException;
import java.lang.reflect.Method;
import java.net.URL;
import java.net.URLClassLoader;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import javax.tools.ToolProvider;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/**
 * The simulation is only worth its verdict if it fails on broken code. This compiles a fault into
 * the real source, and runs it.
 */
class PlantedFaultsTest {
  private static final int SEEDS = 300;

  @ParameterizedTest(name = "{0}")
  @CsvSource(
      delimiter = '#',
      textBlock =
          """
      order: a unit may skip its predecessor # protocol/ApplyProgress # position.isBefore(unit.from()) ? Place.AHEAD : Place.NEXT # Place.NEXT
      order: a record may skip its predecessor # scheduler/regroup/EpochBuffer # head.ordinal() == nextOrdinal() # true
      order: a batch may follow a barrier at once # scheduler/batch/Scheduler # inFlight.getLast().alone # false
      order: a held unit commits # scheduler/batch/DecodedChunk # last && !held # last
          duplicates: the last unit is taken again # protocol/ApplyProgress # !position.isBefore(unit.to()) # unit.to().isBefore(position)
      duplicates: a retried record is kept # scheduler/regroup/PartitionBuffer # order < 0 # false
      dependencies: no key blocks a row # scheduler/batch/BatchPlan # blocker.contains(key) # false
      dependencies: a row's old key is ignored # scheduler/batch/BatchPlan # effect.before(), touched # null, touched
      dependencies: an earlier insert is ignored # scheduler/batch/BatchPlan # blockers.add(part.inserted()); # ;
          net effects: an unchanged value is lost # scheduler/batch/NetEffects # after.fillAbsentFrom(history.current) # after
      speculation: a lost message goes unnoticed # scheduler/speculation/SpeculationCoordinator # stamp.ordinal() != open.nextOrdinal++ # open.nextOrdinal++ < 0
      speculation: its ordinary copy is applied too # scheduler/speculation/SpeculationCoordinator # regrouper.pass(unit); # ;
      speculation: an early copy may skip its predecessor # scheduler/speculation/EarlyCopyBuffer # !regrouper.isNext(first.rows().unit()) # false
      recovery: a batch that failed in parallel is retried in parallel # scheduler/recovery/RecoveryPolicy # batch.to(), nowNanos + ordered.toNanos(), null # batch.from(), Long.MIN_VALUE, null
      memory: nothing is evicted # scheduler/regroup/Regrouper # bytes() > budget) # false)
          rounds: a transaction that died after its yes is left out # scheduler/synchronous/RoundCoordinator # node.beginApply(rounds); # node.beginApply(new Rounds(rounds.from(), rounds.to(), rounds.committed().stream().filter(each -> !each.node.equals(name)).toList(), List.of(), 0));
          rounds: a claim lists a dead transaction # scheduler/synchronous/RoundCoordinator # !waits || # false ||
          rounds: a claim lists a refused transaction # scheduler/synchronous/RoundCoordinator # || told.contains(proposal.id)) # )
          rounds: a new sink forgets the refusals # scheduler/synchronous/RoundCoordinator # new HashSet<>(told) # new HashSet<>()
          rounds: a void claim counts # scheduler/synchronous/CommitLog # claim.round() > round # claim.round() >= round
          rounds: a restart forgets the open proposals # scheduler/synchronous/CommitLog # && !openAtStart.contains(offset) # && true
      """)
  void isCaught(String fault, String file, String sound, String broken, @TempDir Path folder)
      throws Exception {
    Path original =
        Path.of(
            "..",
            file.substring(0, file.indexOf('/')),
            "src/main/java/io/lockstep",
            file + ".java");
    String source = Files.readString(original);
    assertThat(source).containsOnlyOnce(sound);
    Path mutant =
        Files.writeString(folder.resolve(original.getFileName()), source.replace(sound, broken));
    String classPath = System.getProperty("java.class.path");
    assertThat(
            ToolProvider.getSystemJavaCompiler()
                .run(
                    null,
                    null,
                    null,
                    "-proc:none",
                    "-cp",
                    classPath,
                    "-d",
                    folder.toString(),
                    mutant.toString()))
        .isZero();

    List<URL> urls = new ArrayList<>(List.of(folder.toUri().toURL()));
    for (String entry : classPath.split(File.pathSeparator, -1)) {
      urls.add(Path.of(entry).toUri().toURL());
    }
    try (URLClassLoader loader =
        new URLClassLoader(urls.toArray(URL[]::new), ClassLoader.getPlatformClassLoader())) {
      boolean rounds = file.contains("synchronous");
      Method run =
          rounds
              ? loader.loadClass(RoundsSimulation.class.getName()).getMethod("run", long.class)
              : loader
                  .loadClass(Simulation.class.getName())
                  .getMethod("run", long.class, boolean.class);
      assertThatThrownBy(
              () -> {
                for (long seed = 0; seed < SEEDS; seed++) {
                  run.invoke(null, rounds ? new Object[] {seed} : new Object[] {seed, false});
                }
              },
              fault)
          .isInstanceOf(InvocationTargetException.class)
          .cause()
          .isInstanceOf(AssertionError.class)
          .hasMessageStartingWith("Seed ");
    }
  }
}
