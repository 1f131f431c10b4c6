package io.lockstep.protocol;

import static org.assertj.core.api.Assertions.assertThat;

import java.util.List;
import java.util.Map;
import net.jqwik.api.ForAll;
import net.jqwik.api.Property;
import org.junit.jupiter.api.Test;

class ControlMessageCodecTest {
  @Property(seed = "1", tries = 200)
  void aShapeKeepsAnyName(@ForAll String name, @ForAll boolean flag) {
    Column.Type type = new Column.Type(new QualifiedName(name, name), flag ? -1 : 14);
    TableSchema schema =
        new TableSchema(
            new QualifiedName(name, name),
            List.of(new Column(name, "field", type, type, flag, !flag, flag, flag ? null : name)),
            TableSchema.Identity.FULL,
            List.of(0),
            flag,
            List.of(name),
            List.of(new QualifiedName("up", name)),
            flag
                ? TableSchema.Definition.UNKNOWN
                : new TableSchema.Definition(
                    4_000_000_000L,
                    List.of(7L),
                    List.of(8L),
                    Map.of(name, name),
                    name,
                    List.of(1, 3)));
    assertThat(ControlMessageCodec.read(ControlMessageCodec.write(schema))).contains(schema);
  }

  @Test
  void theOtherMessagesSurvive() {
    for (ControlMessage message :
        List.of(
            new DeliveryWatermark(
                StreamPosition.at(-5),
                new StreamPosition(-4, 7),
                Map.of(new KafkaPartition("a.b-1", 3), 9L)),
            new ServerIdentity(7, "123", 3, Map.of(1L, 100L, 2L, 200L)),
            new ServerIdentity(8, "123", 1, Map.of()).named("east").upgradedFrom(Map.of("6", 9L)),
            new ProblemList(
                List.of(
                    Problem.ofStream("lost"),
                    Problem.ofTable(
                        new QualifiedName("a", "b.c"),
                        List.of(new QualifiedName("a", "up")),
                        "waits"))),
            new VersionFloor(1_798_191_341_867_000L))) {
      assertThat(ControlMessageCodec.read(ControlMessageCodec.write(message))).contains(message);
    }
  }

  @Test
  void aDigestIsTheSameInEveryRelease() {
    assertThat(ControlMessageCodec.digest("abc")).isEqualTo(0xba7816bf8f01cfeaL);
  }

  @Test
  void historiesAreSharedOnlyUpToTheirFork() {
    ServerIdentity old = new ServerIdentity(1, "system", 1, Map.of());
    ServerIdentity promoted = new ServerIdentity(2, "system", 2, Map.of(1L, 100L));
    assertThat(promoted.sharesHistory(old, 100)).isTrue();
    assertThat(promoted.sharesHistory(old, 101)).isFalse();
    assertThat(new ServerIdentity(3, "another", 1, Map.of()).sharesHistory(old, 0)).isFalse();
  }
}
