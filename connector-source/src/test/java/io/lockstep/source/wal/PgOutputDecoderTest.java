package io.lockstep.source.wal;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;

import io.lockstep.protocol.QualifiedName;
import java.nio.ByteBuffer;
import java.util.List;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/** The messages are laid out as in "Logical Replication Message Formats" in PostgreSQL's manual. */
class PgOutputDecoderTest {
  /** A Character is one byte, a String ends with a zero, and a byte array follows its length. */
  private static ByteBuffer message(Object... fields) {
    ByteBuffer out = ByteBuffer.allocate(200);
    for (Object field : fields) {
      if (field instanceof Character letter) {
        out.put((byte) letter.charValue());
      } else if (field instanceof Short number) {
        out.putShort(number);
      } else if (field instanceof Integer number) {
        out.putInt(number);
      } else if (field instanceof Long number) {
        out.putLong(number);
      } else if (field instanceof String text) {
        out.put(text.getBytes(UTF_8)).put((byte) 0);
      } else {
        out.putInt(((byte[]) field).length).put((byte[]) field);
      }
    }
    return out.flip();
  }

  @Test
  void xidsAndOidsAreUnsignedAndTimeCountsFrom2000() {
    assertThat(PgOutputDecoder.parse(0, message('B', 9L, 1L, -1)))
        .isEqualTo(new WalMessage.Begin(9, 946_684_800_000_001L, 0xFFFFFFFFL));
    assertThat(PgOutputDecoder.parse(0, message('C', '\0', 9L, 12L, 1L)))
        .isEqualTo(new WalMessage.Commit(12));
    assertThat(PgOutputDecoder.parse(4, message('T', 2, '\0', -2, 7)))
        .isEqualTo(new WalMessage.Truncate(4, List.of(0xFFFFFFFEL, 7L)));
    assertThat(
            PgOutputDecoder.parse(0, message('R', 7, "é", "t", 'd', (short) 1, '\1', "id", 23, -1)))
        .isEqualTo(
            new WalMessage.Relation(
                7,
                new QualifiedName("é", "t"),
                'd',
                List.of(new WalMessage.Field("id", 23, -1, true))));
  }

  @Test
  void anUpdateTellsNullFromEmptyAndFromUnchanged() {
    WalMessage.RowChange update =
        (WalMessage.RowChange)
            PgOutputDecoder.parse(
                0,
                message(
                    'U',
                    7,
                    'K',
                    (short) 3,
                    't',
                    "😀".getBytes(UTF_8),
                    'n',
                    'n',
                    'N',
                    (short) 3,
                    't',
                    new byte[0],
                    'n',
                    'u'));
    assertThat(update.before().values()).containsExactly("😀", null, null);
    assertThat(update.after().values()).containsExactly("", null, null);
    assertThat(update.after().absent()).containsExactly(2);
  }

  @Test
  void aStreamedChangeParsesAsAnOrdinaryOneWithoutItsXid() {
    WalMessage.Streamed streamed =
        (WalMessage.Streamed) PgOutputDecoder.parseStreamed(4, message('T', 55, 1, '\0', 7));
    assertThat(streamed.xid()).isEqualTo(55);
    assertThat(streamed.message()).isEqualTo(new WalMessage.Truncate(4, List.of(7L)));
  }

  @ParameterizedTest
  @CsvSource({
    "lockstep.reload,RELOAD,true",
    "lockstep.mark,MARK,false",
    "lockstep.later,UNKNOWN,true",
    "outbox,FOREIGN,false"
  })
  void aLogicalMessageOfOursThatIsUnknownIsNeverOvertaken(
      String prefix, MessageKind kind, boolean mayChangeStream) {
    assertThat(PgOutputDecoder.parse(0, message('M', '\1', 9L, prefix, "x".getBytes(UTF_8))))
        .extracting("kind", "prefix", "content")
        .containsExactly(kind, prefix, "x");
    assertThat(kind.mayChangeStream).isEqualTo(mayChangeStream);
  }
}
