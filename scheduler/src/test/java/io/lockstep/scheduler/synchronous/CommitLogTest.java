package io.lockstep.scheduler.synchronous;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.lockstep.protocol.synchronous.LogEntry;
import java.nio.ByteBuffer;
import java.util.List;
import java.util.stream.LongStream;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;

class CommitLogTest {
  private static final LogEntry.Sender SENDER = new LogEntry.Sender("a", 1, 0);
  private static final LogEntry HEARTBEAT = new LogEntry.Heartbeat(SENDER);

  private final CommitLog log =
      new CommitLog("a", new LogPosition(3, 10, 77, List.of()), new Turns("a"));

  @Test
  void noRecordIsSkipped() {
    assertThatThrownBy(() -> log.offer(10, 0, HEARTBEAT, 0))
        .hasMessageContainingAll("lacks offset 9", "retention");
  }

  @Test
  void aTopicThatWasCreatedAgainIsNoticed() {
    assertThatThrownBy(() -> log.offer(0, 77, HEARTBEAT, 0)).hasMessageContaining("created again");
    assertThatThrownBy(() -> log.offer(9, 78, HEARTBEAT, 0)).hasMessageContaining("created again");
  }

  @Test
  void onlyTheFirstClaimOfTheNextRoundCounts() {
    log.offer(9, 77, HEARTBEAT, 0);
    log.offer(10, 0, new LogEntry.Piece(SENDER, 5, 0, 0, 1, ByteBuffer.allocate(0)), 0);
    log.offer(11, 0, new LogEntry.Claim(SENDER, 4, List.of(), List.of()), 0);
    log.offer(12, 6, new LogEntry.Claim(SENDER, 4, List.of(5L), List.of()), 0);
    assertThat(log.take().to()).isEqualTo(new LogPosition(4, 13, 6, List.of(10L)));
    assertThatThrownBy(
            () -> log.offer(13, 0, new LogEntry.Claim(SENDER, 6, List.of(), List.of()), 0))
        .hasMessageContaining("does not follow");
  }

  @Test
  void aNodeThatLetsItsTurnPassIsSkippedUntilItClaims() {
    Turns turns = new Turns("a");
    List<Proposal> open =
        Stream.of("b", "a")
            .map(
                node -> {
                  LogEntry.Piece piece =
                      new LogEntry.Piece(
                          new LogEntry.Sender(node, 0, 0), 0, 0, 0, 1, ByteBuffer.allocate(0));
                  Proposal proposal = new Proposal(piece, 0);
                  proposal.add(0, piece);
                  return proposal;
                })
            .toList();
    assertThat(LongStream.of(0, 99, 100).mapToObj(now -> turns.isDue(open, false, now)))
        .containsExactly(false, false, true);
    turns.roundFinished();
    assertThat(turns.isDue(open, false, 101)).isTrue();
    turns.heardFrom("b");
    assertThat(turns.isDue(open, false, 102)).isFalse();
  }
}
