package io.lockstep.source.publish;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.lockstep.protocol.StreamPosition;
import java.util.HashMap;
import java.util.Map;
import org.junit.jupiter.api.Test;

class SourceOffsetTest {
  /** Connect's offset store holds offsets like this one, so every release must read it. */
  private static final Map<String, Object> VERSION_1 =
      Map.of(
          "version",
          1L,
          "stream",
          1798190000000L,
          "run",
          1798190000500L,
          "phase",
          "STREAMING",
          "lsn",
          "0/1A2B3C8",
          "step",
          2L,
          "system",
          "7587",
          "timeline",
          1L,
          "tables",
          "tables");

  @Test
  void readsAndWritesVersion1() {
    SourceOffset offset = SourceOffset.parse(VERSION_1);
    assertThat(offset)
        .isEqualTo(
            new SourceOffset(
                1798190000000L,
                1798190000500L,
                SourceOffset.Phase.STREAMING,
                new StreamPosition(0x1A2B3C8, 2),
                "7587",
                1,
                "tables",
                ""));
    assertThat(offset.toMap()).isEqualTo(VERSION_1);
  }

  @Test
  void aNewerVersionIsRefused() {
    Map<String, Object> newer = new HashMap<>(VERSION_1);
    newer.put("version", 2L);
    assertThatThrownBy(() -> SourceOffset.parse(newer)).hasMessageContaining("version 2");
  }

  @Test
  void phasesKeepTheirStoredNames() {
    assertThat(SourceOffset.Phase.values())
        .extracting(Enum::name)
        .contains("LOADING", "LOADED", "STREAMING");
  }
}
