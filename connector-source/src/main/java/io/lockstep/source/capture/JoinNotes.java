package io.lockstep.source.capture;

import io.lockstep.source.load.TableReloader;
import io.lockstep.source.publish.Publisher;
import io.lockstep.source.publish.SlotNotes;
import io.lockstep.source.wal.WalMessage;

/** Readies the stream for a sink that joins it, when the connector that loads that sink says so. */
public record JoinNotes(SlotNotes notes, Publisher publisher, TableReloader reloader) {
  void accept(WalMessage.Emitted note) {
    if (notes.readForStream(note).isPresent()) {
      publisher.repeatDescriptions();
      reloader.giveUpStaging("a sink is joining, which would lack its first rows");
    }
  }
}
