package io.lockstep.source.capture;

import io.lockstep.source.wal.WalMessage;
import java.sql.SQLException;
import org.jspecify.annotations.Nullable;

/** Supplies the streaming loop's messages: from the WAL stream, or through a buffer over it. */
public interface WalReader extends AutoCloseable {
  /** The next message, or null if none has come. */
  @Nullable WalMessage read() throws SQLException, InterruptedException;

  /** Passes a message on. A streamed transaction is passed whole, at its commit. */
  default void dispatch(WalMessage message, WalMessage.Handler handler)
      throws SQLException, InterruptedException {
    handler.accept(message);
  }

  /** Whether early copies have gone past this LSN, so that a sink would miss a unit put there. */
  default boolean hasSentPast(long lsn) {
    return false;
  }

  /** Whether a new WAL sender would let the server free WAL. */
  default boolean isWorthRestarting() {
    return true;
  }

  /** Drops the buffered messages, which a new WAL sender will send again. */
  default void discard() {}

  @Override
  default void close() {}
}
