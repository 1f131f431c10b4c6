package io.lockstep.source.speculation;

import io.lockstep.protocol.Row;
import io.lockstep.source.publish.Publisher;
import io.lockstep.source.wal.WalMessage;
import io.lockstep.source.wal.WalStream;
import java.sql.SQLException;
import java.util.ArrayDeque;
import org.jspecify.annotations.Nullable;

/**
 * Reads ahead in the WAL while a speculated transaction's ordinary copy is being sent, so that
 * later transactions can go out as early copies. It buffers those messages for {@link #read}.
 */
final class WalReadAhead {
  private static final long BUDGET_BYTES = 32L << 20;
  private static final int MESSAGE_BYTES = 96;

  /** After every this many messages of the ordinary copy, up to twice as many are read ahead. */
  private static final int STRIDE = 512;

  private final WalStream wal;
  private final Publisher publisher;
  private final ArrayDeque<WalMessage> kept = new ArrayDeque<>();
  private long keptBytes;
  private long copied;
  private long sentUpTo;

  WalReadAhead(WalStream wal, Publisher publisher) {
    this.wal = wal;
    this.publisher = publisher;
  }

  /** The next message, or null if none has come. */
  @Nullable WalMessage read() throws SQLException, InterruptedException {
    WalMessage message = kept.poll();
    if (message == null) {
      return wal.read();
    }
    keptBytes -= bytes(message);
    return message;
  }

  /** Forgets what it has read, which a new WAL sender will send again. */
  void discard() {
    kept.clear();
    keptBytes = 0;
  }

  /** Whether early copies have gone past this LSN, so that a sink would miss a unit put there. */
  boolean hasSentPast(long lsn) {
    return sentUpTo > lsn;
  }

  /**
   * A handler that passes messages to {@code copy}, and reads ahead for early copies in between.
   */
  WalMessage.Handler during(WalMessage.Handler copy, EarlyCopySender earlyCopies)
      throws SQLException, InterruptedException {
    for (WalMessage message : kept) {
      if (earlyCopies.isOver()) {
        break;
      }
      earlyCopies.accept(message);
    }
    look(earlyCopies);
    return message -> {
      copy.accept(message);
      if (++copied % STRIDE == 0) {
        look(earlyCopies);
      }
    };
  }

  private void look(EarlyCopySender earlyCopies) throws SQLException, InterruptedException {
    for (int i = 0; i < 2 * STRIDE && keptBytes < BUDGET_BYTES && !earlyCopies.isOver(); i++) {
      WalMessage message = wal.poll();
      if (message == null) {
        break;
      }
      kept.add(message);
      keptBytes += bytes(message);
      earlyCopies.accept(message);
    }
    if (earlyCopies.position().lsn() > sentUpTo) {
      sentUpTo = earlyCopies.position().lsn();
      publisher.flush();
    }
  }

  private static long bytes(WalMessage message) {
    if (message instanceof WalMessage.RowChange change) {
      return MESSAGE_BYTES + bytes(change.before()) + bytes(change.after());
    } else if (message instanceof WalMessage.Streamed streamed) {
      return 2L * MESSAGE_BYTES + streamed.bytes().capacity();
    } else if (message instanceof WalMessage.Relation relation) {
      return MESSAGE_BYTES * (1L + relation.fields().size());
    }
    return MESSAGE_BYTES
        + (message instanceof WalMessage.Emitted note ? 2L * note.content().length() : 0);
  }

  private static long bytes(@Nullable Row tuple) {
    return tuple == null ? 0 : MESSAGE_BYTES + Row.heapBytes(tuple) + Row.chars(tuple);
  }
}
