package io.lockstep.source.publish;

import static java.nio.charset.StandardCharsets.UTF_8;

import com.fasterxml.jackson.jr.ob.JSON;
import io.lockstep.postgres.catalog.MessageSenders;
import io.lockstep.postgres.catalog.Publication;
import io.lockstep.postgres.jdbc.Sessions;
import io.lockstep.postgres.jdbc.SqlErrors;
import io.lockstep.source.config.SourceConfig;
import io.lockstep.source.wal.MessageKind;
import io.lockstep.source.wal.ReplicationSlot;
import io.lockstep.source.wal.SourceServer;
import io.lockstep.source.wal.UndecodableException;
import io.lockstep.source.wal.WalMessage;
import io.lockstep.source.wal.WalStream;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.security.GeneralSecurityException;
import java.sql.Connection;
import java.sql.SQLException;
import java.util.HashMap;
import java.util.HexFormat;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import javax.crypto.Mac;
import javax.crypto.SecretKeyFactory;
import javax.crypto.spec.PBEKeySpec;
import javax.crypto.spec.SecretKeySpec;
import org.apache.kafka.connect.errors.ConnectException;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Writes and reads notes: logical messages which record that this connector created its slot, and
 * how much of an initial load is in Kafka. A restart must know both even if Connect, which flushes
 * once a minute, has stored no offset. A sink must not be told that a load has ended while a crash
 * could still make the source begin another.
 *
 * <p>Any role can write a logical message, so a note ends with a signature whose key comes from the
 * connector's password.
 */
public final class SlotNotes {
  private static final Logger LOG = LoggerFactory.getLogger(SlotNotes.class);
  private static final int KEY_ROUNDS = 10_000;

  private static final String PLAN = "plan";

  /**
   * Kafka has a load up to this offset.
   *
   * @param plan what a later epoch needs to go on with an unfinished load, or empty if none can
   */
  public record LoadNote(SourceOffset offset, String plan) {}

  /**
   * What the notes in a slot say.
   *
   * @param load the last note of the latest epoch that wrote one, if the slot has all the WAL since
   */
  public record Findings(boolean owned, @Nullable LoadNote load) {}

  private final SourceConfig config;
  private final SourceServer server;
  private final MessageSenders senders;
  private @Nullable SecretKeySpec key;

  public SlotNotes(SourceConfig config, Connection connection) {
    this.config = config;
    this.server = new SourceServer(connection);
    this.senders = new MessageSenders(connection);
  }

  private String stream() {
    return config.slot() + " " + config.prefix();
  }

  private String connector() {
    return stream() + " " + config.connectorName() + "\n";
  }

  public void writeOwned() throws SQLException {
    write(MessageKind.SLOT, stream());
  }

  public void writeForStream(MessageKind kind, String text) throws SQLException {
    write(kind, stream() + " " + text);
  }

  /** What {@link #writeForStream} was given, if the note is this connector's. */
  public Optional<String> readForStream(WalMessage.Emitted note) {
    String whole = new String(note.bytes(), UTF_8);
    String text = whole.substring(0, Math.max(0, whole.lastIndexOf('\n')));
    return text.startsWith(stream() + " ") && whole.equals(signed(text))
        ? Optional.of(text.substring(stream().length() + 1))
        : Optional.empty();
  }

  /** Returns whether a restart would find and trust the note. */
  public boolean write(LoadNote note) throws SQLException {
    Map<String, Object> fields = new HashMap<>(note.offset().toMap());
    fields.put(PLAN, note.plan());
    try {
      return write(MessageKind.LOADED, connector() + JSON.std.asString(fields))
          && (!config.password().isEmpty() || senders.areAllTrusted());
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
  }

  /** Emits a signed logical message. Returns false if the server refuses, as a standby does. */
  private boolean write(MessageKind kind, String text) throws SQLException {
    try {
      server.emit(kind, signed(text));
      return true;
    } catch (SQLException e) {
      if (!Set.of("42501", "25006", "55000", "0A000", "XX000").contains(SqlErrors.state(e))) {
        throw e;
      }
      LOG.info("Cannot write a note to the source's WAL: {}", e.getMessage());
      return false;
    }
  }

  private String signed(String text) {
    try {
      if (key == null) {
        key =
            new SecretKeySpec(
                SecretKeyFactory.getInstance("PBKDF2WithHmacSHA256")
                    .generateSecret(
                        new PBEKeySpec(
                            ("lockstep" + config.password()).toCharArray(),
                            stream().getBytes(UTF_8),
                            KEY_ROUNDS,
                            256))
                    .getEncoded(),
                "HmacSHA256");
      }
      Mac mac = Mac.getInstance("HmacSHA256");
      mac.init(key);
      return text + "\n" + HexFormat.of().formatHex(mac.doFinal(text.getBytes(UTF_8)));
    } catch (GeneralSecurityException e) {
      throw new IllegalStateException("Every JVM has HMAC and PBKDF2", e);
    }
  }

  /**
   * Cancels the notes of a load, so that a start with no offsets loads again.
   *
   * @param hadOffsets whether the connector has been reading its slot, which it may then go on with
   */
  public static void reset(SourceConfig config, boolean hadOffsets) {
    try (Connection connection = config.sessions().open()) {
      SlotNotes notes = new SlotNotes(config, connection);
      notes.write(MessageKind.LOADED, notes.connector());
      // The settings may have changed since those offsets, so the publication's comment must
      // confirm that the slot is ours.
      boolean owned =
          hadOffsets
              && Publication.find(connection, config.publication())
                  .filter(found -> found.isKeptFor(config.slot()))
                  .isPresent();
      ReplicationSlot slot = new ReplicationSlot(config, connection);
      if (owned && slot.isLost()) {
        slot.drop(); // No note could be read from it.
      } else if (owned) {
        notes.writeOwned();
      }
    } catch (SQLException e) {
      throw new ConnectException(
          "A reset must reach the source, and could not: %s Try again when the source is up."
              .formatted(e.getMessage()),
          e);
    }
  }

  /**
   * Writes the ownership note again at shutdown, for a start after an offset reset: the slot has
   * moved past the first note.
   */
  public static void writeOwnedAtEnd(SourceConfig config) {
    try (Connection connection = config.sessions().open()) {
      new SlotNotes(config, connection).writeOwned();
    } catch (SQLException e) {
      LOG.info("Cannot write a note to the source's WAL: {}", e.getMessage());
    }
  }

  /** Reads the slot to its end, without moving it. */
  public Findings read(Sessions sessions, long confirmed)
      throws SQLException, InterruptedException {
    boolean allTrusted = senders.areAllTrusted();
    boolean owned = false;
    LoadNote last = null;
    long end = server.walEnd();
    try (WalStream wal = WalStream.open(sessions, config, confirmed, 0, () -> 0)) {
      for (long reached = confirmed; reached < end; ) {
        WalMessage message = wal.read();
        if (message instanceof WalMessage.KeepAlive keepAlive) {
          reached = keepAlive.lsn();
        } else if (message instanceof WalMessage.Commit commit) {
          reached = commit.endLsn();
        } else if (message instanceof WalMessage.Emitted note) {
          String text = new String(note.bytes(), UTF_8);
          owned |=
              note.kind() == MessageKind.SLOT
                  && (allTrusted
                      ? text.startsWith(stream() + "\n")
                      : text.equals(signed(stream())));
          if (note.kind() == MessageKind.LOADED && text.startsWith(connector())) {
            String body = text.substring(connector().length()).lines().findFirst().orElse("");
            if (allTrusted
                || (!config.password().isEmpty() && text.equals(signed(connector() + body)))) {
              last = later(last, parse(body));
              owned |= !body.isEmpty();
            }
          }
        }
      }
    } catch (UndecodableException e) {
      return new Findings(owned, null);
    }
    return new Findings(
        owned, last != null && last.offset().position().lsn() >= confirmed ? last : null);
  }

  /**
   * A replaced task may write notes after its successor's, which do not count. Null cancels all
   * before it.
   */
  private static @Nullable LoadNote later(@Nullable LoadNote last, @Nullable LoadNote next) {
    return last != null && next != null && next.offset().epoch() < last.offset().epoch()
        ? last
        : next;
  }

  private static @Nullable LoadNote parse(String json) {
    if (json.isEmpty()) {
      return null;
    }
    try {
      Map<String, Object> fields = JSON.std.mapFrom(json);
      return new LoadNote(SourceOffset.parse(fields), fields.getOrDefault(PLAN, "").toString());
    } catch (IOException | ConnectException e) {
      LOG.warn("Ignoring a damaged note of a load", e);
      return null;
    }
  }
}
