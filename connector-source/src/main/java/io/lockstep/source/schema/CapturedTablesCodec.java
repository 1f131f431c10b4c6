package io.lockstep.source.schema;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.ByteArrayInputStream;
import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.io.InputStream;
import java.io.OutputStream;
import java.io.UncheckedIOException;
import java.util.Base64;
import java.util.zip.DeflaterOutputStream;
import java.util.zip.InflaterInputStream;
import org.apache.kafka.connect.errors.ConnectException;

/**
 * Compresses the captured tables for the source offset, which must fit one Kafka record. They
 * compress well, as partitions repeat their columns.
 */
final class CapturedTablesCodec {
  /** Connect's offset producer takes 1 MB, and no setting of a connector changes that. */
  private static final int MOST_CHARS = 1_000_000;

  private CapturedTablesCodec() {}

  static String pack(String text) {
    ByteArrayOutputStream packed = new ByteArrayOutputStream();
    try (OutputStream out = new DeflaterOutputStream(packed)) {
      out.write(text.getBytes(UTF_8));
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
    String encoded = Base64.getEncoder().encodeToString(packed.toByteArray());
    if (encoded.length() > MOST_CHARS) {
      throw new ConnectException(
          "This stream has too many tables and columns for Connect to store its offset. Divide the tables among several connectors with table.include.list.");
    }
    return encoded;
  }

  static String unpack(String packed) {
    if (packed.isEmpty()) {
      return "";
    }
    try (InputStream in =
        new InflaterInputStream(new ByteArrayInputStream(Base64.getDecoder().decode(packed)))) {
      return new String(in.readAllBytes(), UTF_8);
    } catch (IOException | IllegalArgumentException e) {
      throw new ConnectException(
          "The offset's field 'tables' is damaged. Put back an offset as it was read, or reset the offsets.",
          e);
    }
  }
}
