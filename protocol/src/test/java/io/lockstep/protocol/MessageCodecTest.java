package io.lockstep.protocol;

import static org.assertj.core.api.Assertions.assertThat;

import java.util.List;
import java.util.Map;
import net.jqwik.api.ForAll;
import net.jqwik.api.Property;
import org.junit.jupiter.api.Test;

class MessageCodecTest {
  @Property(seed = "1", tries = 200)
  void aShapeKeepsAnyName(@ForAll String name, @ForAll boolean flag) {
    Column.Type type = new Column.Type(new Name(name, name), flag ? -1 : 14);
    Shape shape =
        new Shape(
            new Name(name, name),
            List.of(new Column(name, "field", type, type, flag, !flag, flag, flag ? null : name)),
            Shape.Identity.FULL,
            List.of(0),
            flag,
            List.of(name),
            List.of(new Name("up", name)),
            flag
                ? Shape.Definition.UNKNOWN
                : new Shape.Definition(
                    4_000_000_000L, List.of(7L), List.of(8L), Map.of(name, name), name));
    assertThat(MessageCodec.read(MessageCodec.write(shape))).contains(shape);
  }

  @Test
  void theOtherMessagesSurvive() {
    for (Message message :
        List.of(
            new Receipt(
                Position.at(-5), new Position(-4, 7), Map.of(new Partition("a.b-1", 3), 9L)),
            new Origin(7, "123", 3, Map.of(1L, 100L, 2L, 200L)),
            new Origin(8, "123", 1, Map.of(), "east"),
            new ProblemList(
                List.of(
                    Problem.ofStream("lost"),
                    Problem.ofTable(new Name("a", "b.c"), List.of(new Name("a", "up")), "waits"))),
            new Floor(1_798_191_341_867_000L))) {
      assertThat(MessageCodec.read(MessageCodec.write(message))).contains(message);
    }
  }

  @Test
  void aDigestIsTheSameInEveryRelease() {
    assertThat(MessageCodec.digest("abc")).isEqualTo(0xba7816bf8f01cfeaL);
  }

  @Test
  void historiesAreSharedOnlyUpToTheirFork() {
    Origin old = new Origin(1, "system", 1, Map.of());
    Origin promoted = new Origin(2, "system", 2, Map.of(1L, 100L));
    assertThat(promoted.sharesHistory(old, 100)).isTrue();
    assertThat(promoted.sharesHistory(old, 101)).isFalse();
    assertThat(new Origin(3, "another", 1, Map.of()).sharesHistory(old, 0)).isFalse();
  }
}
