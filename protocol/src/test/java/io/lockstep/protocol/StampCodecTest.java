package io.lockstep.protocol;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import java.util.List;
import java.util.Random;
import net.jqwik.api.ForAll;
import net.jqwik.api.Property;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

class StampCodecTest {
  /** Topics hold stamps like this one, so every release must read it. */
  private static final String FORMAT_1 =
      "L1.T.19b5401a2c0.19b5401a7e4.1a2b3c8.0.1a2b4f1.0.2f1.646c2f3a1b200/7fe3a9c1d2b04e55.u.2a!;u=1.b";

  private static final Stamp STAMP =
      new Stamp(
          new CommitUnit(
              0x19b5401a2c0L,
              0x19b5401a7e4L,
              CommitUnit.Kind.TRANSACTION,
              StreamPosition.at(0x1a2b3c8),
              StreamPosition.at(0x1a2b4f1),
              753,
              0x646c2f3a1b200L),
          42,
          true,
          RecordType.UPDATE,
          0x7fe3a9c1d2b04e55L,
          List.of(1, 11));

  @Test
  void readsAndWritesFormat1() {
    assertThat(new StampCodec().read(FORMAT_1)).isEqualTo(STAMP);
    assertThat(new StampCodec().write(STAMP)).isEqualTo(FORMAT_1);
  }

  @Test
  void readsAndWritesANodesVersion() {
    String text = FORMAT_1.replace(";u=", ";v=1798191341867000~9f2c_-12.50;u=");
    Stamp stamp = STAMP.versioned("1798191341867000~9f2c_-12.50");
    assertThat(new StampCodec().read(text)).isEqualTo(stamp);
    assertThat(new StampCodec().write(stamp)).isEqualTo(text);
  }

  @Test
  void skipsExtensionsThatItDoesNotKnow() {
    assertThat(new StampCodec().read(FORMAT_1.replace(";u=", ";later=a.b;u=") + ";more"))
        .isEqualTo(STAMP);
  }

  @Test
  void aNewerFormatAsksForAnUpgrade() {
    assertThatThrownBy(() -> new StampCodec().read("L2.anything"))
        .hasMessageContaining("format 2")
        .hasMessageContaining("Upgrade the sink");
  }

  @ParameterizedTest
  @ValueSource(strings = {"L1.Q.1.1.0.0.2.0.0.0/1.c.0!", "L1.T.1.1.0.0.2.0.0.0/0.q.0!"})
  void anUnknownUnitKindOrRecordTypeAsksForAnUpgrade(String stamp) {
    assertThatThrownBy(() -> new StampCodec().read(stamp))
        .hasMessageContainingAll("does not know", "Upgrade the sink");
  }

  @Property(seed = "1")
  void readsWhatItWrote(@ForAll long seed) {
    Random random = new Random(seed);
    StampCodec writer = new StampCodec();
    StampCodec reader = new StampCodec();
    CommitUnit unit = STAMP.unit();
    for (int i = 0; i < 10; i++) {
      if (random.nextBoolean()) {
        unit =
            new CommitUnit(
                random.nextLong(),
                random.nextLong(),
                any(random, CommitUnit.Kind.values()),
                new StreamPosition(random.nextLong(), random.nextInt(3)),
                new StreamPosition(random.nextLong(), random.nextInt(3)),
                random.nextLong(),
                random.nextLong());
      }
      Stamp stamp =
          new Stamp(
              unit,
              random.nextInt(1000),
              random.nextBoolean(),
              any(random, RecordType.values()),
              random.nextLong(),
              random.ints(random.nextInt(3), 0, 1600).boxed().toList());
      assertThat(reader.read(writer.write(stamp))).isEqualTo(stamp);
    }
  }

  private static <T> T any(Random random, T[] choices) {
    return choices[random.nextInt(choices.length)];
  }

  @Test
  void aCutStampIsMalformedAndNothingWorse() {
    for (int length = 0; length < FORMAT_1.indexOf("2a!") + 1; length++) {
      String cut = FORMAT_1.substring(0, length);
      assertThatThrownBy(() -> new StampCodec().read(cut))
          .isExactlyInstanceOf(IllegalArgumentException.class)
          .hasMessageContaining("not a stamp");
    }
  }
}
