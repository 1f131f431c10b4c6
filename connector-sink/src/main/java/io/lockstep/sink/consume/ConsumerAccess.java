package io.lockstep.sink.consume;

import static java.util.Objects.requireNonNull;

import io.lockstep.protocol.KafkaPartition;
import io.lockstep.sink.target.WaitingException;
import java.lang.reflect.Field;
import java.time.Duration;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicLong;
import java.util.function.LongConsumer;
import java.util.function.Predicate;
import java.util.stream.Collectors;
import org.apache.kafka.clients.consumer.Consumer;
import org.apache.kafka.common.KafkaException;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.errors.WakeupException;
import org.apache.kafka.connect.errors.ConnectException;
import org.apache.kafka.connect.sink.SinkTaskContext;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Asks the task's consumer what Connect does not pass on. Connect keeps the consumer private, so
 * where reflection cannot reach it a new topic waits for {@code metadata.max.age.ms}, and a record
 * that was lost at the end of a partition is noticed only when another follows it.
 */
public final class ConsumerAccess {
  private static final Logger LOG = LoggerFactory.getLogger(ConsumerAccess.class);
  private static final Duration TIMEOUT = Duration.ofSeconds(1);
  private static final long LEAST_INTERVAL_MILLIS = 250;
  private static final long MOST_INTERVAL_MILLIS = 3_000;

  private final @Nullable Consumer<?, ?> consumer;
  private final PartitionControl partitions;
  private final PollLimit pollLimit = new PollLimit();
  private final Predicate<String> subscription;
  private long interval = LEAST_INTERVAL_MILLIS;
  private long nextLook = Long.MIN_VALUE;
  private boolean expectsNews;
  private long nextCount = System.nanoTime();

  public ConsumerAccess(SinkTaskContext context, Predicate<String> subscription) {
    this.consumer = consumerOf(context);
    this.partitions = new PartitionControl(context);
    this.subscription = subscription;
    if (consumer != null) {
      pollLimit.install(consumer);
    }
  }

  /** Notes that Connect has handed over the records of a poll. */
  public void polled() {
    pollLimit.reset();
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

  public PartitionControl partitions() {
    return partitions;
  }

  /** Postpones the next search for topics, because the stream is moving. */
  void postponeTopicSearch(long nowMillis) {
    interval = LEAST_INTERVAL_MILLIS;
    nextLook = nowMillis + 5 * LEAST_INTERVAL_MILLIS;
  }

  /**
   * Forces the next search for topics even if the stream is moving: some, such as the speculation
   * topic, never cause a stall.
   */
  void forceTopicSearch() {
    expectsNews = true;
  }

  /**
   * While the stream stands still: makes the consumer notice partitions that it should read and
   * does not.
   */
  public void findTopics(long nowMillis) {
    if (consumer == null || (nowMillis < nextLook && !expectsNews)) {
      return;
    }
    expectsNews = false;
    nextLook = nowMillis + interval;
    interval = Math.min(MOST_INTERVAL_MILLIS, interval + interval / 4);
    ask(
        () -> {
          List<TopicPartition> unread =
              subscribed(consumer).stream()
                  .filter(partition -> !partitions.isAssigned(PartitionControl.of(partition)))
                  .toList();
          if (!unread.isEmpty()) {
            // To find their leaders the consumer refreshes its metadata, and then rejoins its
            // group.
            consumer.endOffsets(unread, TIMEOUT);
          }
        });
  }

  private List<TopicPartition> subscribed(Consumer<?, ?> asked) {
    return asked.listTopics(TIMEOUT).entrySet().stream()
        .filter(topic -> subscription.test(topic.getKey()))
        .flatMap(
            topic ->
                topic.getValue().stream()
                    .map(info -> new TopicPartition(info.topic(), info.partition())))
        .toList();
  }

  /** Those of these partitions that Kafka does not have, although it has their topics. */
  Set<KafkaPartition> goneAmong(Set<KafkaPartition> known) {
    Set<KafkaPartition> gone = new HashSet<>();
    if (consumer != null && System.nanoTime() - nextCount >= 0) {
      nextCount = System.nanoTime() + TimeUnit.MILLISECONDS.toNanos(MOST_INTERVAL_MILLIS);
      ask(
          () -> {
            Map<String, Long> counts =
                subscribed(consumer).stream()
                    .collect(Collectors.groupingBy(TopicPartition::topic, Collectors.counting()));
            known.stream()
                .filter(
                    partition ->
                        partition.number()
                            >= counts.getOrDefault(partition.topic(), Long.MAX_VALUE))
                .forEach(gone::add);
          });
    }
    return gone;
  }

  private Consumer<?, ?> requiredConsumer() {
    if (consumer == null) {
      throw new ConnectException(
          "The topics of stock Debezium cannot be read on this version of Connect, which hides its consumer from the sink. Use LockstepSourceConnector.");
    }
    return consumer;
  }

  /** The end of every partition that the sink should read, if Kafka answers. */
  public Optional<Map<KafkaPartition, Long>> ends() {
    Consumer<?, ?> asked = requiredConsumer();
    Map<KafkaPartition, Long> ends = new HashMap<>();
    boolean answered =
        ask(
            () ->
                asked
                    .endOffsets(subscribed(asked), TIMEOUT)
                    .forEach((partition, end) -> ends.put(PartitionControl.of(partition), end)));
    return answered ? Optional.of(ends) : Optional.empty();
  }

  /** The oldest offset that a partition still has. */
  public long beginning(KafkaPartition partition) {
    AtomicLong offset = new AtomicLong();
    TopicPartition asked = PartitionControl.kafka(partition);
    if (!ask(
        () ->
            offset.set(
                requiredConsumer()
                    .beginningOffsets(List.of(asked), TIMEOUT.multipliedBy(10))
                    .getOrDefault(asked, 0L)))) {
      throw new WaitingException("Kafka to say where " + partition + " begins");
    }
    return offset.get();
  }

  /** The offsets that the consumer's group has committed, but for one topic's. */
  public Map<KafkaPartition, Long> groupOffsets(String exceptTopic) {
    Consumer<?, ?> asked = requiredConsumer();
    Map<KafkaPartition, Long> offsets = new HashMap<>();
    boolean answered =
        ask(
            () ->
                asked
                    .committed(Set.copyOf(subscribed(asked)), TIMEOUT.multipliedBy(10))
                    .forEach(
                        (partition, committed) -> {
                          if (committed != null && !partition.topic().equals(exceptTopic)) {
                            offsets.put(PartitionControl.of(partition), committed.offset());
                          }
                        }));
    if (!answered) {
      throw new WaitingException("Kafka to give the consumer group's offsets");
    }
    if (offsets.isEmpty()) {
      throw new ConnectException(
          "start.from is group, but the consumer group has no offsets for these topics. Give this connector the JDBC sink's name,"
              + " or set consumer.override.group.id to connect- and that name.");
    }
    return offsets;
  }

  /**
   * Reports how far the consumer has come in a partition, past any records that were not delivered.
   */
  public void position(KafkaPartition partition, LongConsumer report) {
    if (consumer != null && partitions.isAssigned(partition)) {
      ask(() -> report.accept(consumer.position(PartitionControl.kafka(partition), TIMEOUT)));
    }
  }

  private boolean ask(Runnable question) {
    try {
      question.run();
      return true;
    } catch (WakeupException e) {
      requireNonNull(consumer).wakeup(); // It was meant for Connect's next poll.
    } catch (ConnectException e) {
      throw e;
    } catch (KafkaException e) {
      LOG.debug("Kafka did not answer", e);
    }
    return false;
  }
}
