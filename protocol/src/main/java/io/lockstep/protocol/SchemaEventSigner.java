package io.lockstep.protocol;

import static java.nio.charset.StandardCharsets.UTF_8;
import static java.util.stream.Collectors.joining;

import java.io.ByteArrayInputStream;
import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.io.InputStream;
import java.io.OutputStream;
import java.io.UncheckedIOException;
import java.security.GeneralSecurityException;
import java.security.MessageDigest;
import java.util.ArrayList;
import java.util.Base64;
import java.util.HexFormat;
import java.util.List;
import java.util.Optional;
import java.util.stream.Stream;
import java.util.zip.GZIPInputStream;
import java.util.zip.GZIPOutputStream;
import javax.crypto.Mac;
import javax.crypto.spec.SecretKeySpec;

/**
 * Packs a schema event into the bodies of {@link RecordType#SCHEMA} records, and opens them again.
 *
 * <p>The event is compressed with gzip, written in Base64 and cut into pieces. The last piece ends
 * with a space and an HMAC-SHA256 of the stream's name, the unit's place, the event's number in its
 * unit and the whole text. So a writer to the topic who lacks the key can neither make an event,
 * nor repeat one elsewhere.
 */
public record SchemaEventSigner(String key, String stream) {
  /** The shortest {@code schema.signing.key}. */
  public static final int LEAST_KEY_CHARS = 16;

  private static final int PIECE_CHARS = 100_000;
  private static final String ALGORITHM = "HmacSHA256";

  /** The records' bodies for a unit's event. {@code number} counts that unit's events from 0. */
  public List<String> pack(CommitUnit unit, int number, String event) {
    ByteArrayOutputStream bytes = new ByteArrayOutputStream();
    try (OutputStream gzip = new GZIPOutputStream(bytes)) {
      gzip.write(event.getBytes(UTF_8));
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
    String text = Base64.getEncoder().encodeToString(bytes.toByteArray());
    List<String> pieces = new ArrayList<>();
    int at = 0;
    for (; at + PIECE_CHARS < text.length(); at += PIECE_CHARS) {
      pieces.add(text.substring(at, at + PIECE_CHARS));
    }
    pieces.add(text.substring(at) + " " + signature(unit, number, text));
    return pieces;
  }

  public static boolean isLast(String piece) {
    return piece.contains(" ");
  }

  /** The event, given all its pieces as one text; or none if its signature is wrong. */
  public Optional<String> open(CommitUnit unit, int number, String pieces) {
    int space = pieces.indexOf(' ');
    String text = pieces.substring(0, space);
    if (!MessageDigest.isEqual(
        signature(unit, number, text).getBytes(UTF_8),
        pieces.substring(space + 1).getBytes(UTF_8))) {
      return Optional.empty();
    }
    try (InputStream gzip =
        new GZIPInputStream(new ByteArrayInputStream(Base64.getDecoder().decode(text)))) {
      return Optional.of(new String(gzip.readAllBytes(), UTF_8));
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
  }

  private String signature(CommitUnit unit, int number, String text) {
    try {
      Mac mac = Mac.getInstance(ALGORITHM);
      mac.init(new SecretKeySpec(key.getBytes(UTF_8), ALGORITHM));
      mac.update(
          Stream.of(
                  stream,
                  unit.generation(),
                  unit.kind().letter,
                  unit.to().lsn(),
                  unit.to().sequence(),
                  number)
              .map(String::valueOf)
              .collect(joining(" ", "", " "))
              .getBytes(UTF_8));
      return HexFormat.of().formatHex(mac.doFinal(text.getBytes(UTF_8)));
    } catch (GeneralSecurityException e) {
      throw new IllegalStateException("Every JVM has " + ALGORITHM, e);
    }
  }

  @Override
  public String toString() {
    return "signer of " + stream;
  }
}
