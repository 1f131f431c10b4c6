package io.lockstep.sink.decode;

import io.lockstep.protocol.ApplyProgress;
import io.lockstep.protocol.CommitUnit;
import io.lockstep.protocol.RowEvent;
import io.lockstep.protocol.StreamPosition;
import io.lockstep.protocol.packed.PackedReader;
import io.lockstep.protocol.packed.PackedTransaction;
import io.lockstep.scheduler.batch.DecodedChunk;
import io.lockstep.scheduler.regroup.Chunk;
import java.util.List;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;

/**
 * Makes a unit of each transaction in a packed record, so that the rest of the sink can stop, skip
 * or fail at any one of them. It leaves out those that the sink has already: source epochs end
 * their records at different transactions.
 */
final class TransactionSplitter implements PackedReader.Handler {
  private final CommitUnit whole;
  private final ChangeDecoder decoder;
  private final Consumer<DecodedChunk> out;
  private ApplyProgress progress;
  private StreamPosition position;

  /** The transaction that is being read, unless it is left out. */
  private @Nullable CommitUnit open;

  TransactionSplitter(Chunk chunk, ChangeDecoder decoder, Consumer<DecodedChunk> out) {
    this.whole = chunk.unit();
    this.decoder = decoder;
    this.out = out;
    this.progress = chunk.from();
    this.position = whole.from();
  }

  void read(PackedReader reader) {
    reader.read(this);
    if (!position.equals(whole.to())) {
      throw misplaced();
    }
    end();
  }

  @Override
  public void begin(PackedTransaction transaction) {
    StreamPosition to = transaction.end();
    if (!position.isBefore(to) || whole.to().isBefore(to)) {
      throw misplaced();
    }
    end();
    if (progress.position().isBefore(to)) {
      open =
          new CommitUnit(
              whole.generation(),
              whole.epoch(),
              CommitUnit.Kind.TRANSACTION,
              position,
              to,
              transaction.xid(),
              transaction.micros());
      decoder.begin(open);
    }
    position = to;
  }

  @Override
  public void change(RowEvent event) {
    if (open != null) {
      decoder.addPacked(open, event);
    }
  }

  private void end() {
    if (open != null) {
      out.accept(decoder.end(new Chunk(open, progress, List.of(), 0, 0, true, true), false));
      progress = progress.after(open);
      open = null;
    }
  }

  private static IllegalArgumentException misplaced() {
    return new IllegalArgumentException("its transactions are not those of its stamp");
  }
}
