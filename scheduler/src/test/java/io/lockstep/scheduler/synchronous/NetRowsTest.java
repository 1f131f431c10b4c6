package io.lockstep.scheduler.synchronous;

import static org.assertj.core.api.Assertions.assertThat;

import io.lockstep.protocol.synchronous.TableRows;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.Random;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;

class NetRowsTest {
  private static List<TableRows.RowPair> changes(String... rows) {
    return IntStream.range(0, rows.length / 2)
        .mapToObj(i -> new TableRows.RowPair(rows[2 * i], rows[2 * i + 1]))
        .toList();
  }

  @Test
  void updatesInAnyOrderStayOneUpdate() {
    for (List<Integer> key : List.of(List.<Integer>of(), List.of(0))) {
      NetRows net = NetRows.of(changes("(1,b)", "(1,c)", "(1,a)", "(1,b)"), key, List.of());
      assertThat(net.updated()).isEqualTo(changes("(1,a)", "(1,c)"));
      assertThat(net.deleted()).isEmpty();
      assertThat(net.inserted()).isEmpty();
    }
  }

  @Test
  void aRowWhoseChangesCancelOutIsTouched() {
    assertThat(NetRows.of(changes("(1,a)", "", "", "(1,a)"), List.of(0), List.of()))
        .isEqualTo(new NetRows(List.of("(1,a)"), List.of(), List.of(), List.of()));
  }

  @Test
  void keysThatShiftPassThroughNoDuplicate() {
    assertThat(NetRows.of(changes("(2,b)", "(3,b)", "(1,a)", "(2,a)"), List.of(0), List.of()))
        .isEqualTo(
            new NetRows(List.of(), List.of("(1,a)"), changes("(2,b)", "(2,a)"), List.of("(3,b)")));
  }

  @Test
  void theNetEffectOfShuffledChangesIsTheirEffect() {
    for (long seed = 0; seed < 2_000; seed++) {
      Random random = new Random(seed);
      boolean keyed = random.nextBoolean();
      List<String> start = new ArrayList<>(List.of("(0,0)", "(1,0)", keyed ? "(2,0)" : "(1,0)"));
      List<String> end = new ArrayList<>(start);
      List<TableRows.RowPair> changes = new ArrayList<>();
      while (changes.size() < 8) {
        String before =
            end.isEmpty() || random.nextInt(4) == 0 ? "" : end.remove(random.nextInt(end.size()));
        String row = "(" + random.nextInt(4) + "," + random.nextInt(2) + ")";
        boolean fits =
            random.nextInt(4) > 0
                && !(keyed && end.stream().anyMatch(other -> other.charAt(1) == row.charAt(1)));
        end.addAll(fits ? List.of(row) : List.of());
        changes.add(new TableRows.RowPair(before, fits ? row : ""));
      }
      Collections.shuffle(changes, random);
      NetRows net =
          NetRows.of(
                  changes,
                  keyed ? List.of(0) : List.of(),
                  random.nextBoolean() ? List.of(0) : List.of())
              .withoutUpdates();
      assertThat(net.deleted()).as("seed " + seed).allMatch(start::remove);
      start.addAll(net.inserted());
      assertThat(start).as("seed " + seed).containsExactlyInAnyOrderElementsOf(end);
    }
  }
}
