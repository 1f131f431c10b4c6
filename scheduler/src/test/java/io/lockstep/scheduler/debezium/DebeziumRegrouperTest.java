package io.lockstep.scheduler.debezium;

import static java.util.stream.Collectors.toMap;
import static org.assertj.core.api.Assertions.assertThat;

import io.lockstep.protocol.ApplyProgress;
import io.lockstep.protocol.CommitUnit;
import io.lockstep.protocol.KafkaPartition;
import io.lockstep.protocol.Lsn;
import io.lockstep.scheduler.regroup.BrokenStreamException;
import io.lockstep.scheduler.regroup.Checkpoint;
import io.lockstep.scheduler.regroup.Chunk;
import io.lockstep.scheduler.regroup.FlowControl;
import io.lockstep.scheduler.regroup.Payload;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.SplittableRandom;
import org.junit.jupiter.api.Test;

/**
 * Whatever Debezium's crashes leave in the topics, the output is a prefix of the history, or stops.
 */
class DebeziumRegrouperTest {
  private static final int SEEDS = Integer.getInteger("simulation.seeds", 2_000);

  /** One sink, which restarts at random from a checkpoint that trails its target. */
  private static final class Sink {
    final ModelDebezium source;
    final SplittableRandom random;
    final long budget;
    final Set<Long> skipped = new HashSet<>();
    final Map<KafkaPartition, Long> positions = new HashMap<>();
    final List<String> open = new ArrayList<>();
    ApplyProgress progress = ApplyProgress.NONE;
    Map<KafkaPartition, Long> saved = Map.of();
    Set<KafkaPartition> paused;
    DebeziumRegrouper regrouper;
    int applied;
    long now;

    Sink(long seed) {
      random = new SplittableRandom(seed);
      source = new ModelDebezium(random);
      budget = random.nextBoolean() ? 40_000 : 1 << 20;
      restart();
    }

    void restart() {
      regrouper =
          new DebeziumRegrouper(
              new DebeziumRegrouper.Start(new Checkpoint(progress, saved), Map.of(), 0, skipped),
              budget,
              (unit, snapshotOffsets) -> {});
      source
          .topics
          .keySet()
          .forEach(partition -> positions.put(partition, regrouper.resumeAt(partition)));
      paused = Set.of();
    }

    void run() {
      for (int round = 0; applied < source.history.size(); round++) {
        assertThat(round).as("rounds, waiting for %s", regrouper.shortfall()).isLessThan(3_000);
        now += 50;
        deliver();
        for (Chunk chunk = regrouper.poll(); chunk != null; chunk = regrouper.poll()) {
          apply(chunk);
        }
        if (regrouper.wantsEnds(now)) {
          regrouper.ends(
              source.topics.keySet().stream()
                  .collect(toMap(each -> each, each -> (long) source.topics.get(each).size())),
              now);
        }
        FlowControl flow = regrouper.controlFlow(now, false);
        positions.putAll(flow.seeks());
        paused = flow.paused();
        if (random.nextInt(10) == 0) {
          saved = regrouper.checkpoint().offsets();
        }
        if (round < 200 && random.nextInt(60) == 0) {
          restart();
        }
      }
    }

    void deliver() {
      source.topics.forEach(
          (partition, log) -> {
            for (int more =
                    paused.contains(partition) || random.nextInt(3) > 0 ? 0 : random.nextInt(4);
                more > 0 && positions.get(partition) < log.size();
                more--) {
              Object record = log.get((int) (positions.merge(partition, 1L, Long::sum) - 1));
              if (record instanceof TransactionMarker marker) {
                regrouper.offer(marker, now);
              } else {
                regrouper.offer((DebeziumEvent) record);
              }
            }
          });
    }

    void apply(Chunk chunk) {
      if (chunk.first()) {
        open.clear();
      }
      chunk.payloads().stream()
          .flatMap(payload -> ((Payload.Rows) payload).events().stream())
          .forEach(event -> open.add(event.op() + event.after().get(0)));
      if (chunk.last()) {
        assertThat(chunk.from()).isEqualTo(progress);
        progress = chunk.to();
      }
      if (chunk.last() && chunk.unit().kind() == CommitUnit.Kind.TRANSACTION) {
        ModelDebezium.Transaction expected = source.history.get(applied++);
        assertThat(chunk.unit().xid()).isEqualTo(expected.xid());
        if (!skipped.contains(chunk.unit().commitLsn())) {
          assertThat(open)
              .as("xid %d", expected.xid())
              .isEqualTo(expected.rows().stream().map(row -> row.op() + row.payload()).toList());
        }
      }
    }
  }

  @Test
  void releasesTheHistoryOrStopsAtATransactionThatCanBeSkipped() {
    int stopped = 0;
    for (long seed = Long.getLong("simulation.seed", 0); seed < SEEDS; seed++) {
      Sink sink = new Sink(seed);
      try {
        while (!runs(sink)) {
          stopped++;
        }
      } catch (AssertionError | RuntimeException e) {
        throw new AssertionError("-Dsimulation.seed=" + seed + ": " + e.getMessage(), e);
      }
    }
    assertThat(stopped).as("stops").isBetween(1, SEEDS / 10);
  }

  private static boolean runs(Sink sink) {
    try {
      sink.run();
      return true;
    } catch (BrokenStreamException e) {
      long commitLsn = sink.source.history.get(sink.applied).endLsn() - 1;
      assertThat(
              sink.source.mayStop
                  || e.getMessage().matches(".*(rows with no key|inside it twice).*"))
          .as(e.getMessage())
          .isTrue();
      assertThat(e.getMessage()).contains("skip.transactions=" + Lsn.format(commitLsn));
      assertThat(sink.skipped.add(commitLsn)).as("it stops there only once").isTrue();
      sink.restart();
      return false;
    }
  }
}
