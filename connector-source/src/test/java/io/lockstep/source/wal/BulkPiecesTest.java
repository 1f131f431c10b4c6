package io.lockstep.source.wal;

import static org.assertj.core.api.Assertions.assertThat;

import java.util.ArrayList;
import java.util.List;
import java.util.function.LongUnaryOperator;
import org.junit.jupiter.api.Test;

class BulkPiecesTest {
  private static final long MB = 1 << 20;

  /** The pieces' ends in MB, given where {@code restart_lsn} is at each position. */
  private static List<Long> ends(long walEnd, LongUnaryOperator restart) {
    BulkPieces pieces = new BulkPieces(16 * MB);
    List<Long> ends = new ArrayList<>();
    for (long end = pieces.next(0, 0, walEnd * MB);
        end != 0;
        end = pieces.next(restart.applyAsLong(end), end, walEnd * MB)) {
      ends.add(end / MB);
    }
    return ends;
  }

  @Test
  void piecesGrowToALimitAndTheLastTakesAShortRest() {
    assertThat(ends(1_100, position -> position))
        .containsExactly(16L, 64L, 208L, 464L, 720L, 1_100L);
  }

  @Test
  void aLongTransactionEndsTheBulkReadBeforeAPieceCouldHoldIt() {
    assertThat(ends(100_000, position -> 0)).last().matches(end -> end <= 1_024);
  }

  @Test
  void aShortBacklogIsStreamed() {
    assertThat(ends(4, position -> position)).isEmpty();
  }
}
