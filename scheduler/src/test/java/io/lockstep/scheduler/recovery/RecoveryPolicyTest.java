package io.lockstep.scheduler.recovery;

import static org.assertj.core.api.Assertions.assertThat;

import io.lockstep.protocol.ApplyProgress;
import io.lockstep.protocol.CommitUnit;
import io.lockstep.protocol.StreamPosition;
import io.lockstep.scheduler.batch.Batch;
import io.lockstep.scheduler.batch.SerialFallback;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;

class RecoveryPolicyTest {
  private static final long SECOND = 1_000_000_000L;
  private static final Failure LOST = new Failure.Transient("connection lost", "Check it.", false);
  private static final Failure DEADLOCK = new Failure.Transient("deadlock", "Check it.", true);
  private static final Failure REJECTED = new Failure.Rejected("duplicate key");

  private final RecoveryPolicy policy = new RecoveryPolicy();

  /** The batch that has that turn, and the transaction that ends at that LSN. */
  private static Batch batch(int turn, boolean inOrder) {
    ApplyProgress from = new ApplyProgress(1, 1, StreamPosition.at(turn - 1), false);
    CommitUnit unit =
        new CommitUnit(
            1, 1, CommitUnit.Kind.TRANSACTION, from.position(), StreamPosition.at(turn), turn, 0);
    return new Batch(
        turn,
        0,
        from,
        from.after(unit),
        unit,
        true,
        true,
        true,
        true,
        List.of(),
        List.of(),
        List.of(),
        inOrder,
        null,
        1,
        1,
        1);
  }

  private Recovery after(Failure failure, Batch batch, boolean progressed, long nowNanos) {
    return policy.after(List.of(new Failure.Report(failure, batch)), progressed, nowNanos);
  }

  private long delayMillis(boolean progressed) {
    return ((Recovery.Retry) after(LOST, null, progressed, 0)).delay().toMillis();
  }

  @Test
  void aTransientErrorIsRetriedForEverWithADelayThatProgressResets() {
    assertThat(Stream.generate(() -> delayMillis(false)).limit(10))
        .containsExactly(100L, 200L, 400L, 800L, 1_600L, 3_200L, 6_400L, 10_000L, 10_000L, 10_000L);
    assertThat(delayMillis(true)).isEqualTo(100);
    assertThat(policy.fallback()).isEqualTo(SerialFallback.NONE);
  }

  @Test
  void aWaitNamesWhatIsAwaitedAndIsNoReplay() {
    assertThat(after(new Failure.Waiting("Kafka to answer"), batch(5, false), false, 0))
        .isEqualTo(
            new Recovery.Retry(
                Duration.ofMillis(100),
                "The sink is waiting for Kafka to answer.",
                "Kafka to answer"));
    assertThat(policy.fallback()).isEqualTo(SerialFallback.NONE);
  }

  @Test
  void aFailureInParallelIsReplayedInOrder() {
    for (Failure failure : List.of(REJECTED, DEADLOCK)) {
      assertThat(after(failure, batch(5, false), false, 0))
          .isInstanceOfSatisfying(
              Recovery.Restart.class, restart -> assertThat(restart.replay()).isTrue());
      assertThat(policy.fallback().inOrderUntil()).isEqualTo(batch(5, false).to());
    }
  }

  @Test
  void aDeadlockInOrderIsOnlyRetried() {
    assertThat(after(DEADLOCK, batch(5, true), false, 0)).isInstanceOf(Recovery.Retry.class);
  }

  @Test
  void replaysThatComeSoonAfterEachOtherLastLonger() {
    List<Long> seconds = new ArrayList<>();
    for (long now : new long[] {0, 1, 6, 23, 90, 1_000}) {
      after(REJECTED, batch(5, false), true, now * SECOND);
      seconds.add(policy.fallback().inOrderUntilNanos() / SECOND - now);
    }
    assertThat(seconds).containsExactly(0L, 4L, 16L, 64L, 120L, 0L);
  }

  @Test
  void aRefusedUnitIsTriedAloneBeforeItStopsTheTask() {
    Failure refused = new Failure.Refused(batch(3, true).last(), "Mend it.");
    assertThat(after(refused, batch(5, true), false, 0)).isInstanceOf(Recovery.Restart.class);
    assertThat(policy.fallback().suspect()).isEqualTo(StreamPosition.at(3));
    assertThat(after(refused, batch(3, true), true, 0))
        .isEqualTo(new Recovery.Stop("Mend it.", null));
  }

  @Test
  void theEarliestBatchThatFailedByItsOwnDoingDecides() {
    policy.after(
        List.of(
            new Failure.Report(LOST, batch(2, false)),
            new Failure.Report(REJECTED, batch(7, false)),
            new Failure.Report(REJECTED, batch(4, false))),
        false,
        0);
    assertThat(policy.fallback().inOrderUntil().position()).isEqualTo(StreamPosition.at(4));
  }

  @Test
  void aRejectionOutsideABatchStopsOnlyAPipelineThatGotNowhere() {
    assertThat(after(REJECTED, null, true, 0)).isInstanceOf(Recovery.Retry.class);
    assertThat(after(REJECTED, null, false, 0))
        .isInstanceOfSatisfying(
            Recovery.Stop.class,
            stop -> assertThat(stop.message()).startsWith("Cannot use the target: duplicate key"));
  }

  @Test
  void aBrokenStreamStopsTheTask() {
    assertThat(after(new Failure.Fatal("A record is gone.", null), null, true, 0))
        .isEqualTo(new Recovery.Stop("A record is gone.", null));
  }
}
