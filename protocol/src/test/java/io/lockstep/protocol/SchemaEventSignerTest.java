package io.lockstep.protocol;

import static java.util.stream.Collectors.joining;
import static org.assertj.core.api.Assertions.assertThat;

import java.util.List;
import java.util.Optional;
import java.util.Random;
import org.junit.jupiter.api.Test;

class SchemaEventSignerTest {
  private static final SchemaEventSigner SIGNER =
      new SchemaEventSigner("a key of some length", "shop");

  private static CommitUnit at(long lsn) {
    return new CommitUnit(
        1, 2, CommitUnit.Kind.TRANSACTION, StreamPosition.at(1), StreamPosition.at(lsn), 7, 0);
  }

  @Test
  void aLargeEventComesBackFromItsPieces() {
    String event =
        new Random(1).ints(300_000).mapToObj(Integer::toHexString).collect(joining(" é"));
    List<String> pieces = SIGNER.pack(at(9), 0, event);
    assertThat(pieces).hasSizeGreaterThan(5).allMatch(piece -> piece.length() < 101_000);
    assertThat(pieces.stream().filter(SchemaEventSigner::isLast))
        .containsExactly(pieces.get(pieces.size() - 1));
    assertThat(SIGNER.open(at(9), 0, String.join("", pieces))).contains(event);
  }

  @Test
  void theSignatureCoversTheKeyTheStreamThePlaceAndTheContent() {
    String packed = SIGNER.pack(at(9), 0, "{}").get(0);
    String other = SIGNER.pack(at(9), 0, "[]").get(0);
    assertThat(
            List.of(
                new SchemaEventSigner("another key of some length", "shop").open(at(9), 0, packed),
                new SchemaEventSigner(SIGNER.key(), "bank").open(at(9), 0, packed),
                SIGNER.open(at(10), 0, packed),
                SIGNER.open(at(9), 1, packed),
                SIGNER.open(
                    at(9),
                    0,
                    other.substring(0, other.indexOf(' '))
                        + packed.substring(packed.indexOf(' ')))))
        .containsOnly(Optional.empty());
    assertThat(SIGNER.toString()).doesNotContain(SIGNER.key());
  }
}
