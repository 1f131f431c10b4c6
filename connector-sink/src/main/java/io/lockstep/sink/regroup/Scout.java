package io.lockstep.sink.regroup;

import static java.util.Objects.requireNonNull;

import io.lockstep.protocol.Partition;
import java.lang.reflect.Field;
import java.time.Duration;
import java.util.List;
import java.util.function.LongConsumer;
import java.util.function.Predicate;
import org.apache.kafka.clients.consumer.Consumer;
import org.apache.kafka.common.KafkaException;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.errors.WakeupException;
import org.apache.kafka.connect.sink.SinkTaskContext;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Asks the task's consumer what Connect does not pass on. Connect keeps the consumer private, so
 * where reflection cannot reach it a new topic waits for {@code metadata.max.age.ms}, and a record
 * that was lost at the end of a partition is noticed only when another follows it.
 */
public final class Scout {
  private static final Logger LOG = LoggerFactory.getLogger(Scout.class);
  private static final Duration TIMEOUT = Duration.ofSeconds(1);
  private static final long LEAST_INTERVAL_MILLIS = 250;
  private static final long MOST_INTERVAL_MILLIS = 3_000;

  private final @Nullable Consumer<?, ?> consumer;
  private final Partitions partitions;
  private final Predicate<String> subscription;
  private long interval = LEAST_INTERVAL_MILLIS;
  private long nextLook = Long.MIN_VALUE;

  public Scout(SinkTaskContext context, Partitions partitions, Predicate<String> subscription) {
    this.consumer = consumerOf(context);
    this.partitions = partitions;
    this.subscription = subscription;
  }

  private static @Nullable Consumer<?, ?> consumerOf(SinkTaskContext context) {
    try {
      Field field = context.getClass().getDeclaredField("consumer");
      field.setAccessible(true);
      return (Consumer<?, ?>) field.get(context);
    } catch (ReflectiveOperationException | RuntimeException e) {
      LOG.info(
          "New topics will be found only every consumer.override.metadata.max.age.ms: {}",
          e.toString());
      return null;
    }
  }

  /** The stream is moving, so there is nothing to look for. */
  void rest(long nowMillis) {
    interval = LEAST_INTERVAL_MILLIS;
    nextLook = nowMillis + 5 * LEAST_INTERVAL_MILLIS;
  }

  /**
   * While the stream stands still: makes the consumer notice partitions that it should read and
   * does not.
   */
  public void findTopics(long nowMillis) {
    if (consumer == null || nowMillis < nextLook) {
      return;
    }
    nextLook = nowMillis + interval;
    interval = Math.min(MOST_INTERVAL_MILLIS, interval + interval / 4);
    ask(
        () -> {
          List<TopicPartition> unread =
              consumer.listTopics(TIMEOUT).entrySet().stream()
                  .filter(topic -> subscription.test(topic.getKey()))
                  .flatMap(
                      topic ->
                          topic.getValue().stream()
                              .map(info -> new TopicPartition(info.topic(), info.partition())))
                  .filter(partition -> !partitions.isAssigned(Partitions.of(partition)))
                  .toList();
          if (!unread.isEmpty()) {
            // To find their leaders the consumer refreshes its metadata, and then rejoins its
            // group.
            consumer.endOffsets(unread, TIMEOUT);
          }
        });
  }

  /**
   * Reports how far the consumer has come in a partition, past any records that were not delivered.
   */
  void position(Partition partition, LongConsumer report) {
    if (consumer != null && partitions.isAssigned(partition)) {
      ask(() -> report.accept(consumer.position(Partitions.kafka(partition), TIMEOUT)));
    }
  }

  private void ask(Runnable question) {
    try {
      question.run();
    } catch (WakeupException e) {
      requireNonNull(consumer).wakeup(); // It was meant for Connect's next poll.
    } catch (KafkaException e) {
      LOG.debug("Kafka did not answer", e);
    }
  }
}
