package io.lockstep.protocol.synchronous;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.lockstep.protocol.QualifiedName;
import java.util.HexFormat;
import java.util.List;
import java.util.Map;
import org.junit.jupiter.api.Test;

class LogEntryCodecTest {
  private static final LogEntry.Sender SENDER = new LogEntry.Sender("a", 2, 1);
  private static final String HEAD = "4c534301%s000000000000000100000000000000026100";

  private static LogEntry read(String kind, String body) {
    byte[] stored = HexFormat.of().parseHex(HEAD.formatted(kind) + body);
    LogEntry entry = LogEntryCodec.read(stored);
    assertThat(LogEntryCodec.write(entry)).isEqualTo(stored);
    return entry;
  }

  @Test
  void storedEntriesOfVersion1AreRead() {
    assertThat(read("48", "")).isEqualTo(new LogEntry.Heartbeat(SENDER));
    assertThat(read("43", "000000000000000700000001000000000000000500000000"))
        .isEqualTo(new LogEntry.Claim(SENDER, 7, List.of(5L), List.of()));
    LogEntry.Piece piece =
        (LogEntry.Piece)
            read(
                "50",
                "0000000000000005000000000000000900000000000000017300740031006e0031000028312900");
    assertThat(TableRows.read(piece.rows()))
        .containsExactly(
            new TableRows(
                new QualifiedName("s", "t"),
                List.of("n"),
                List.of(new TableRows.RowPair("", "(1)"))));
  }

  @Test
  void otherBytesAreRefusedWithTheCause() {
    Map.of(
            "7b7d",
            "no node wrote it",
            "4c534302",
            "Upgrade the sink",
            HEAD.formatted("43") + "00000000000000077fffffff",
            "cut short")
        .forEach(
            (hex, cause) ->
                assertThatThrownBy(() -> LogEntryCodec.read(HexFormat.of().parseHex(hex)))
                    .hasMessageContaining(cause));
  }

  @Test
  void fieldsAreFoundBetweenQuotes() {
    assertThat(TableRows.project("(,\"a,\"\")\",\"\")", List.of(2, 1, 0)))
        .isEqualTo("(\"\",\"a,\"\")\",)");
  }
}
