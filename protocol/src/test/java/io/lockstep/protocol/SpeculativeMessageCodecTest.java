package io.lockstep.protocol;

import static org.assertj.core.api.Assertions.assertThat;

import java.util.Arrays;
import java.util.List;
import java.util.Map;
import org.junit.jupiter.api.Test;

class SpeculativeMessageCodecTest {
  @Test
  void readsAndWritesWhatTopicsHold() {
    SpeculativeMessage.Row row =
        new SpeculativeMessage.Row(
            2, 0, RecordType.UPDATE, null, Arrays.asList("7", null), List.of(1));
    Map.of(
            "[\"rows\",[\"shape\"],[[2,0,\"UPDATE\",null,[\"7\",null],[1]]]]",
            new SpeculativeMessage.Rows(List.of("shape"), List.of(row)),
            "[\"preview\",[],[[2,0,\"UPDATE\",null,[\"7\",null],[1]]],[5,-9000000000]]",
            new SpeculativeMessage.Preview(
                List.of(5L, -9_000_000_000L), new SpeculativeMessage.Rows(List.of(), List.of(row))),
            "[\"rollback\",1]",
            new SpeculativeMessage.Rollback(1),
            "[\"commit\",9]",
            new SpeculativeMessage.Commit(9),
            "[\"abort\"]",
            new SpeculativeMessage.Abort())
        .forEach(
            (text, hint) -> {
              assertThat(SpeculativeMessageCodec.read(text)).isEqualTo(hint);
              assertThat(SpeculativeMessageCodec.write(hint)).isEqualTo(text);
            });
  }

  @Test
  void anUnknownOrDamagedHintIsAnAbort() {
    assertThat(List.of("[\"later\",1]", "[\"rows\",[],[[2]]]", "[\"commit\"", ""))
        .map(SpeculativeMessageCodec::read)
        .containsOnly(new SpeculativeMessage.Abort());
  }
}
