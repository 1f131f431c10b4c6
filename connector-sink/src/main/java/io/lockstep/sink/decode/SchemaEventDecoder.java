package io.lockstep.sink.decode;

import io.lockstep.protocol.CommitUnit;
import io.lockstep.protocol.SchemaEventSigner;
import io.lockstep.scheduler.regroup.BrokenStreamException;
import java.util.Optional;

/** Joins the pieces of each schema event, and checks its signature. One thread owns it. */
final class SchemaEventDecoder {
  private final SchemaEventSigner signer;
  private final StringBuilder pieces = new StringBuilder();
  private int eventsInUnit;

  SchemaEventDecoder(SchemaEventSigner signer) {
    this.signer = signer;
  }

  void beginUnit() {
    pieces.setLength(0);
    eventsInUnit = 0;
  }

  /**
   * Takes a piece, and returns the event if that was its last.
   *
   * @throws BrokenStreamException if the source did not sign it
   */
  Optional<String> add(CommitUnit unit, String piece) {
    pieces.append(piece);
    if (!SchemaEventSigner.isLast(piece)) {
      return Optional.empty();
    }
    String event =
        signer
            .open(unit, eventsInUnit++, pieces.toString())
            .orElseThrow(
                () ->
                    new BrokenStreamException(
                        "Cannot apply "
                            + unit.describe()
                            + ": its schema change is not signed with this sink's schema.signing.key, so none of it was run. Give the sink the key that the source had then, and restart the task. If it has that key, somebody else has written to the stream's topics."));
    pieces.setLength(0);
    pieces.trimToSize();
    return Optional.of(event);
  }
}
