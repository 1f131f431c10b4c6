package io.lockstep.protocol.speculation;

import static org.assertj.core.api.Assertions.assertThat;

import io.lockstep.protocol.RecordType;
import io.lockstep.protocol.Row;
import io.lockstep.protocol.RowEvent;
import java.util.List;
import java.util.Map;
import org.junit.jupiter.api.Test;

class SpeculativeMessageCodecTest {
  @Test
  void readsAndWritesWhatTopicsHold() {
    RowEvent row =
        new RowEvent(RecordType.UPDATE, 0, null, new Row(new String[] {"7", null}, List.of(1)), "");
    Map.of(
            "[\"rows\",[\"shape\"],[[2,0,\"UPDATE\",null,[\"7\",null],[1]]]]",
            new SpeculativeMessage.Rows(
                List.of("shape"), List.of(new SpeculativeMessage.Nested(2, row))),
            "[\"preview\",[],[[0,0,\"UPDATE\",null,[\"7\",null],[1]],[0,1,\"UPDATE\",null,[\"7\",null],[1]]],[5,-9000000000]]",
            new SpeculativeMessage.EarlyCopy(
                List.of(), List.of(row.withSchemaId(5), row.withSchemaId(-9_000_000_000L))),
            "[\"rollback\",1]",
            new SpeculativeMessage.Rollback(1),
            "[\"commit\",9]",
            new SpeculativeMessage.Commit(9),
            "[\"abort\"]",
            new SpeculativeMessage.Abort())
        .forEach(
            (text, hint) -> {
              assertThat(SpeculativeMessageCodec.read(text))
                  .usingRecursiveComparison()
                  .isEqualTo(hint);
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
