package io.lockstep.cli.run;

import io.lockstep.cli.deploy.DeployedStreams;
import io.lockstep.cli.terminal.Terminal;
import io.lockstep.embedded.ConnectClient;
import io.lockstep.embedded.ConnectorSpec;
import io.lockstep.sink.config.SinkConfig;
import java.io.File;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.StandardCopyOption;
import java.time.Duration;
import java.util.HashMap;
import java.util.Map;
import java.util.Optional;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.TimeoutException;
import java.util.function.Predicate;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.apache.kafka.clients.admin.Admin;
import org.apache.kafka.clients.admin.RecordsToDelete;
import org.apache.kafka.clients.consumer.OffsetAndMetadata;
import org.apache.kafka.common.TopicPartition;

/**
 * Keeps the folder of {@code run} under a size. It deletes records that every sink has applied, and
 * if that is not enough it pauses the source connectors, whose slots then keep the changes.
 */
public final class DiskLimit implements AutoCloseable {
  private static final long MOST_LOG_BYTES = 32L << 20;
  private static final int KAFKA_SECONDS = 30;

  private final Path folder;
  private final long limit;
  private final ConnectClient connect;
  private final Admin admin;

  /** The applied offsets of some time ago. Later records stay, for a target that is restored. */
  private Map<TopicPartition, Long> older = Map.of();

  private boolean paused;

  public DiskLimit(Path folder, long limit, ConnectClient connect, Admin admin) {
    this.folder = folder;
    this.limit = limit;
    this.connect = connect;
    this.admin = admin;
  }

  /**
   * Returns the problem, if capture is paused.
   *
   * @param starved whether a sink waits for records, as for the end of a transaction that is larger
   *     than the limit
   */
  Optional<String> enforce(DeployedStreams deployed, boolean starved)
      throws IOException, InterruptedException {
    rotate(folder.resolve("connect/connect.log"));
    rotate(folder.resolve("kafka/kafka.log"));
    long size = size(folder.resolve("kafka/data").toFile());
    String failure = "";
    try {
      if (size > limit / 2) {
        Map<TopicPartition, Long> offsets = older.isEmpty() ? applied(deployed) : older;
        older = Map.of();
        delete(offsets);
      } else if (size > limit / 4 && older.isEmpty()) {
        older = applied(deployed);
      }
    } catch (ExecutionException | TimeoutException e) {
      failure = " Kafka did not delete the applied ones: " + e.getMessage();
    }
    boolean full = size > limit && !starved;
    if (full != paused) {
      deployed.sources().stream()
          .map(ConnectorSpec::name)
          .forEach(full ? connect::pause : connect::resume);
      paused = full;
    }
    return paused
        ? Optional.of(
            "Capture is paused, and WAL piles up on the source: the changes that the target has yet to apply fill the "
                + Terminal.size(limit)
                + " of --max-disk. Mend the sink, or raise that."
                + failure)
        : Optional.empty();
  }

  /** The servers append, so their logs can be emptied under them. */
  private static void rotate(Path log) throws IOException {
    if (log.toFile().length() > MOST_LOG_BYTES) {
      Files.copy(log, Path.of(log + ".old"), StandardCopyOption.REPLACE_EXISTING);
      Files.write(log, new byte[0]);
    }
  }

  /** Kafka deletes files meanwhile, which then count for nothing. Its indexes are sparse files. */
  private static long size(File file) {
    File[] children = file.listFiles();
    return children != null
        ? Stream.of(children).mapToLong(DiskLimit::size).sum()
        : file.getName().endsWith(".log") ? file.length() : 0;
  }

  /** For each partition of a stream, the lowest offset that one of its sinks still needs. */
  private Map<TopicPartition, Long> applied(DeployedStreams deployed)
      throws ExecutionException, InterruptedException, TimeoutException {
    Map<Predicate<String>, Map<TopicPartition, OffsetAndMetadata>> readers = new HashMap<>();
    for (ConnectorSpec sink : deployed.sinks()) {
      readers.put(
          SinkConfig.subscription(sink.config()),
          admin
              .listConsumerGroupOffsets("connect-" + sink.name())
              .partitionsToOffsetAndMetadata()
              .get(KAFKA_SECONDS, TimeUnit.SECONDS));
    }
    Map<TopicPartition, Long> applied = new HashMap<>();
    for (TopicPartition partition :
        readers.values().stream().flatMap(offsets -> offsets.keySet().stream()).toList()) {
      readers.forEach(
          (reads, offsets) -> {
            if (reads.test(partition.topic())) {
              applied.merge(
                  partition,
                  Optional.ofNullable(offsets.get(partition))
                      .map(OffsetAndMetadata::offset)
                      .orElse(0L),
                  Math::min);
            }
          });
    }
    return applied;
  }

  private void delete(Map<TopicPartition, Long> offsets)
      throws ExecutionException, InterruptedException, TimeoutException {
    admin
        .deleteRecords(
            offsets.entrySet().stream()
                .collect(
                    Collectors.toMap(
                        Map.Entry::getKey, each -> RecordsToDelete.beforeOffset(each.getValue()))))
        .all()
        .get(KAFKA_SECONDS, TimeUnit.SECONDS);
  }

  /** Deletes the topics of a stream that a cutover has replaced. */
  void forget(String stream) throws IOException, InterruptedException {
    try {
      admin
          .deleteTopics(
              admin.listTopics().names().get().stream()
                  .filter(topic -> topic.startsWith(stream + "."))
                  .toList())
          .all()
          .get();
    } catch (ExecutionException e) {
      throw new IOException("Kafka did not delete the topics of " + stream, e);
    }
  }

  @Override
  public void close() {
    admin.close(Duration.ZERO);
  }
}
