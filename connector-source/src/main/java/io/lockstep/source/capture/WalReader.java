package io.lockstep.source.capture;

import io.lockstep.source.wal.WalMessage;
import java.sql.SQLException;
import org.jspecify.annotations.Nullable;

/**
 * Where the streaming loop takes its messages from: the WAL stream itself, or something in front of
 * it that keeps some for later.
 */
public interface WalReader extends AutoCloseable {
  /** The next message, or null if none has come. */
  @Nullable WalMessage read() throws SQLException;

  /** Gives the handler the messages of ordinary transactions that one message stands for. */
  default void dispatch(WalMessage message, WalMessage.Handler handler)
      throws SQLException, InterruptedException {
    handler.accept(message);
  }

  /** Whether a sink may already be past this LSN, and would miss a unit that was put there. */
  default boolean hasSentPast(long lsn) {
    return false;
  }

  /** Whether a new WAL sender would let the server free WAL. */
  default boolean isWorthRestarting() {
    return true;
  }

  /** Forgets what it keeps, which a new WAL sender will send again. */
  default void discard() {}

  @Override
  default void close() {}
}
