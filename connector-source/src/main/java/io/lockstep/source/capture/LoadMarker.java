package io.lockstep.source.capture;

import static java.util.Objects.requireNonNullElse;

import com.fasterxml.jackson.jr.ob.JSON;
import io.lockstep.source.config.SourceConfig;
import io.lockstep.source.postgres.Sessions;
import io.lockstep.source.postgres.Slots;
import io.lockstep.source.postgres.WalMessage;
import io.lockstep.source.postgres.WalStream;
import io.lockstep.source.publish.SourceOffset;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.sql.Connection;
import java.sql.SQLException;
import java.util.Optional;
import java.util.Set;
import org.apache.kafka.connect.errors.ConnectException;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * A note in the source's WAL that an initial load is wholly in Kafka.
 *
 * <p>A sink must not be told that a load has ended while a crash could still make the source begin
 * another. Connect stores offsets only once a minute, so the offset is also written here, at once.
 * A start that finds no finished load among the offsets reads the slot for it.
 */
public final class LoadMarker {
  private static final Logger LOG = LoggerFactory.getLogger(LoadMarker.class);
  private static final String PREFIX = "lockstep.loaded";

  private LoadMarker() {}

  private static String owner(SourceConfig config) {
    return config.slot() + " " + config.prefix() + " " + config.connectorName() + "\n";
  }

  /** Writes the note, and says whether the server allowed it. A standby does not. */
  static boolean write(SourceConfig config, Slots slots, SourceOffset loaded) throws SQLException {
    try {
      slots.emit(PREFIX, owner(config) + JSON.std.asString(loaded.toMap()));
      return true;
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    } catch (SQLException e) {
      if (!isRefusal(e)) {
        throw e;
      }
      LOG.info(
          "Cannot write to the source's WAL ({}), so streaming starts after Connect's next offset flush",
          e.getMessage());
      return false;
    }
  }

  private static boolean isRefusal(SQLException e) {
    return Set.of("42501", "25006", "55000", "0A000", "XX000")
        .contains(requireNonNullElse(e.getSQLState(), ""));
  }

  /** Cancels any note, so that a start with no offsets loads again. */
  public static void revoke(SourceConfig config) {
    try (Connection connection = new Sessions(config).open()) {
      new Slots(config, connection).emit(PREFIX, owner(config));
    } catch (SQLException e) {
      if (!isRefusal(e)) {
        throw new ConnectException(
            "A reset must reach the source, and could not: "
                + e.getMessage()
                + " Try again when the source is up.",
            e);
      }
    }
  }

  /** The finished load that the slot can still continue, if there is one. */
  static Optional<SourceOffset> find(
      SourceConfig config, Sessions sessions, Slots slots, long confirmed) throws SQLException {
    String last = "";
    long end = slots.walEnd();
    try (WalStream wal = new WalStream(sessions, config, confirmed, () -> 0)) {
      for (long reached = confirmed; reached < end; ) {
        WalMessage message = wal.read();
        if (message instanceof WalMessage.KeepAlive keepAlive) {
          reached = keepAlive.lsn();
        } else if (message instanceof WalMessage.Commit commit) {
          reached = commit.endLsn();
        } else if (message instanceof WalMessage.Emitted note
            && note.prefix().equals(PREFIX)
            && note.content().startsWith(owner(config))) {
          last = note.content().substring(owner(config).length());
        }
      }
    } catch (SQLException e) {
      // The slot is older than the publication, so no load of ours began on it.
      if ("42704".equals(e.getSQLState())) {
        return Optional.empty();
      }
      throw e;
    }
    try {
      return last.isEmpty()
          ? Optional.empty()
          : Optional.of(SourceOffset.parse(JSON.std.mapFrom(last)))
              .filter(offset -> offset.position().lsn() >= confirmed);
    } catch (IOException | ConnectException e) {
      LOG.warn("Ignoring a damaged note of a finished load", e);
      return Optional.empty();
    }
  }
}
