package io.lockstep.source.speculation;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;

import io.lockstep.source.wal.WalMessage;
import java.nio.ByteBuffer;
import java.nio.file.Path;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Deque;
import java.util.List;
import java.util.Map;
import java.util.Random;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

class SpoolTest {
  /** The xids wrap part of the way through. */
  private static final long TOP = 0xFFFFFF00L;

  private static WalMessage.Streamed note(long xid, String text) {
    ByteBuffer bytes =
        ByteBuffer.allocate(15 + text.length())
            .put((byte) 'M')
            .position(11)
            .putInt(text.length())
            .put(text.getBytes(UTF_8));
    return new WalMessage.Streamed(xid, 0, bytes.flip());
  }

  @Test
  void keepsJustWhatNoRollbackUndidAndLeavesNoFile(@TempDir Path folder) throws Exception {
    for (int seed = 0; seed < 20; seed++) {
      Random random = new Random(seed);
      List<String> expected = new ArrayList<>();
      // Each open subtransaction's xid, and how much was written before it.
      Deque<Map.Entry<Long, Integer>> open = new ArrayDeque<>(List.of(Map.entry(TOP, 0)));
      try (Spool spool = Spool.open(folder, TOP)) {
        for (int step = 1; step < 600; step++) {
          int choice = random.nextInt(8);
          if (choice < 2) {
            open.push(Map.entry((TOP + step) & 0xFFFFFFFFL, expected.size()));
          } else if (choice == 2 && open.size() > 1) {
            open.pop();
          } else if (choice == 3 && open.size() > 1) {
            expected.subList(open.element().getValue(), expected.size()).clear();
            spool.rollBack(open.pop().getKey());
          } else {
            expected.add(step + "x".repeat(random.nextInt(900)));
            spool.add(note(open.element().getKey(), expected.get(expected.size() - 1)));
          }
        }
        List<String> read = new ArrayList<>();
        spool.read(message -> read.add(((WalMessage.Emitted) message).content()));
        assertThat(read).as("seed %d", seed).isEqualTo(expected);
        assertThat(folder).isEmptyDirectory();
      }
    }
  }
}
