package io.lockstep.sink.consume;

import static java.util.Objects.requireNonNull;

import java.lang.reflect.Field;
import java.nio.ByteBuffer;
import org.apache.kafka.clients.consumer.Consumer;
import org.apache.kafka.common.errors.SerializationException;
import org.apache.kafka.common.header.Headers;
import org.apache.kafka.common.header.internals.RecordHeaders;
import org.apache.kafka.common.serialization.ByteArrayDeserializer;
import org.apache.kafka.common.serialization.Deserializer;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Ends a poll of Connect's consumer once it has {@link #BYTES} of values. Kafka limits a fetch only
 * in compressed bytes, so one poll of wide rows that compress well could fill the heap.
 *
 * <p>It takes the place of the consumer's value deserializer. When that throws in the middle of a
 * poll, the consumer returns the records before, and offers the same record again in the next.
 */
final class PollLimit implements Deserializer<byte[]> {
  private static final Logger LOG = LoggerFactory.getLogger(PollLimit.class);
  static final int BYTES = 32 << 20;

  private final Deserializer<byte[]> bytes = new ByteArrayDeserializer();
  private long polled;

  /** Puts this limit into a consumer, which has no public way to take one. */
  void install(Consumer<?, ?> consumer) {
    try {
      Object deserializers = read(read(consumer, "delegate"), "deserializers");
      try {
        Object plugin = read(deserializers, "valueDeserializerPlugin");
        field(plugin, "instance").set(plugin, this);
      } catch (NoSuchFieldException beforeKafka41) {
        field(deserializers, "valueDeserializer").set(deserializers, this);
      }
    } catch (ReflectiveOperationException | RuntimeException e) {
      LOG.warn(
          "On this version of Connect only consumer.override.max.poll.records limits a poll. Lower it for rows of hundreds of kilobytes: {}",
          e.toString());
    }
  }

  private static Object read(Object owner, String name) throws ReflectiveOperationException {
    return requireNonNull(field(owner, name).get(owner));
  }

  private static Field field(Object owner, String name) throws NoSuchFieldException {
    Field field = owner.getClass().getDeclaredField(name);
    field.setAccessible(true);
    return field;
  }

  /** Starts counting for the next poll. */
  void reset() {
    polled = 0;
  }

  @Override
  public byte[] deserialize(String topic, byte[] data) {
    return deserialize(topic, new RecordHeaders(), ByteBuffer.wrap(data));
  }

  @Override
  public byte[] deserialize(String topic, Headers headers, ByteBuffer data) {
    if (polled >= BYTES) {
      throw new SerializationException(toString());
    }
    polled += data.remaining();
    return bytes.deserialize(topic, headers, data);
  }

  /** The consumer logs this, as an error, when a poll is ended. */
  @Override
  public String toString() {
    return "Lockstep ends a poll at "
        + (BYTES >> 20)
        + " MB. Nothing is lost, and no action is needed";
  }
}
