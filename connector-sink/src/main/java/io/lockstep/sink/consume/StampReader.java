package io.lockstep.sink.consume;

import static java.nio.charset.StandardCharsets.UTF_8;
import static java.util.Objects.requireNonNull;

import io.lockstep.protocol.ControlMessage;
import io.lockstep.protocol.KafkaPartition;
import io.lockstep.protocol.RecordType;
import io.lockstep.protocol.Stamp;
import io.lockstep.protocol.StampCodec;
import io.lockstep.protocol.packed.PackedReader;
import io.lockstep.scheduler.regroup.BrokenStreamException;
import io.lockstep.sink.decode.RecordValues;
import java.util.Optional;
import org.apache.kafka.connect.header.Header;
import org.apache.kafka.connect.sink.SinkRecord;
import org.jspecify.annotations.Nullable;

/** Reads what the source put on a record. */
public final class StampReader {
  private final StampCodec codec = new StampCodec();
  private final boolean ignoresUnstamped;

  public StampReader(boolean ignoresUnstamped) {
    this.ignoresUnstamped = ignoresUnstamped;
  }

  public static boolean isStamped(SinkRecord record) {
    return record.headers().lastWithName(Stamp.HEADER) != null;
  }

  /**
   * The record's stamp, or null if it has none and is to be ignored.
   *
   * @throws BrokenStreamException if it cannot be read
   */
  public @Nullable Stamp read(SinkRecord record) {
    Header header = record.headers().lastWithName(Stamp.HEADER);
    if (header == null && ignoresUnstamped) {
      return null;
    }
    if (header == null) {
      throw broken(
          record,
          "it has no header '"
              + Stamp.HEADER
              + "', so LockstepSourceConnector did not write it. Make topics.regex match only"
              + " that connector's topics. To pass over stray records in those, set unstamped.records=ignore");
    }
    try {
      return codec.read(
          header.value() instanceof byte[] raw
              ? new String(raw, UTF_8)
              : String.valueOf(header.value()));
    } catch (IllegalArgumentException e) {
      throw broken(record, requireNonNull(e.getMessage()));
    }
  }

  /** The {@code topic.prefix} of the source that wrote a record, if the record says. */
  public Optional<String> streamOf(SinkRecord record) {
    Stamp stamp = read(record);
    if (stamp == null || stamp.op() == RecordType.EXTRA) {
      return Optional.empty();
    }
    if (stamp.op() == RecordType.PACKED) {
      return Optional.of(header(record, packed(record)).stream());
    }
    return Optional.of(
        stamp.op().hasRow()
                || (stamp.op() == RecordType.TRUNCATE
                    && text(record, ControlMessage.NAME_FIELD) == null)
            ? required(record, "source", "name")
            : required(record, ControlMessage.NAME_FIELD));
  }

  static byte[] packed(SinkRecord record) {
    try {
      return RecordValues.packed(record.value());
    } catch (IllegalArgumentException e) {
      throw unreadable(record, "it is packed, and its bytes did not come through");
    }
  }

  static PackedReader header(SinkRecord record, byte[] packed) {
    try {
      return new PackedReader(packed);
    } catch (IllegalArgumentException e) {
      throw broken(record, requireNonNull(e.getMessage()));
    }
  }

  static String required(SinkRecord record, String... path) {
    String text = text(record, path);
    if (text == null) {
      throw unreadable(record, "it has no field '" + String.join(".", path) + "'");
    }
    return text;
  }

  public static @Nullable String text(SinkRecord record, String... path) {
    try {
      return RecordValues.text(record.value(), path);
    } catch (IllegalArgumentException e) {
      throw unreadable(record, requireNonNull(e.getMessage()));
    }
  }

  private static BrokenStreamException unreadable(SinkRecord record, String cause) {
    return broken(
        record,
        cause
            + ". Give the sink a value.converter that reads what the source's writes, and remove any transform that changes values");
  }

  public static BrokenStreamException broken(SinkRecord record, String causeAndRemedy) {
    return new BrokenStreamException(
        "Cannot use the record at offset %s of %s: %s. Then restart the task."
            .formatted(
                record.originalKafkaOffset(),
                new KafkaPartition(record.originalTopic(), record.originalKafkaPartition()),
                causeAndRemedy.replaceFirst("\\.$", "")));
  }
}
