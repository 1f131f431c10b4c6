package io.lockstep.source.wal;

import static org.assertj.core.api.Assertions.assertThat;

import java.util.ArrayList;
import java.util.List;
import java.util.function.LongUnaryOperator;
import org.junit.jupiter.api.Test;

class BulkPiecesTest {
  private static final long MB = 1 << 20;

  /** The pieces' ends in MB, given where {@code restart_lsn} is at each position. */
  private static List<Long> ends(long walEnd, LongUnaryOperator restart, boolean small) {
    BulkPieces pieces = new BulkPieces(16 * MB);
    List<Long> ends = new ArrayList<>();
    for (long end = pieces.next(0, 0, walEnd * MB, false);
        end != 0;
        end = pieces.next(restart.applyAsLong(end), end, walEnd * MB, small)) {
      ends.add(end / MB);
    }
    return ends;
  }

  @Test
  void piecesGrowToALimitAndTheLastTakesAShortRest() {
    assertThat(ends(1_100, position -> position, true))
        .containsExactly(16L, 64L, 208L, 464L, 720L, 1_100L);
  }

  @Test
  void aLongTransactionEndsTheBulkReadBeforeAPieceCouldHoldIt() {
    assertThat(ends(100_000, position -> 0, false)).last().matches(end -> end <= 1_024);
  }

  @Test
  void aShortBacklogIsStreamed() {
    assertThat(ends(4, position -> position, true)).isEmpty();
  }

  @Test
  void smallTransactionsAreReadToTheEndThoughTheRestartPointIsFarBack() {
    assertThat(ends(10_000, position -> position - position % (1_500 * MB), true))
        .last()
        .isEqualTo(10_000L);
  }
}
