package io.lockstep.sink.synchronous;

import io.lockstep.postgres.synchronous.NodeIdentity;
import io.lockstep.protocol.KafkaPartition;
import io.lockstep.protocol.synchronous.LogEntry;
import io.lockstep.protocol.synchronous.LogEntryCodec;
import io.lockstep.scheduler.regroup.BrokenStreamException;
import io.lockstep.scheduler.synchronous.CommitLog;
import io.lockstep.sink.config.SinkConfig;
import io.lockstep.sink.consume.PartitionControl;
import java.sql.SQLTransientException;
import java.util.ArrayDeque;
import java.util.Collection;
import java.util.Deque;
import java.util.zip.CRC32C;
import org.apache.kafka.connect.sink.SinkRecord;
import org.jspecify.annotations.Nullable;

/**
 * Feeds the records of the commit log to the {@link CommitLog}. A new node first reads up to its
 * own heartbeat and applies nothing, to be sure that the log is not that of an earlier node of its
 * name.
 */
final class LogReader {
  /** The source counts as silent after this long without a heartbeat. */
  private static final long SILENCE_MILLIS = 5_000;

  private static final int MOST_ROUNDS = 4_096;

  private final NodeIdentity identity;
  private final PartitionControl partitions;
  private final CommitLog log;
  private final KafkaPartition partition;
  private final boolean ignoresOthers;
  private final Deque<SinkRecord> unread = new ArrayDeque<>();
  private boolean checksName;
  private boolean hasRead;
  private long silentFrom = Long.MAX_VALUE;

  /**
   * How many rounds one apply may have. It starts at one in each epoch and doubles, so after a few
   * failures the node stands just before the round that it cannot apply, such as the first after
   * DDL.
   */
  private int mostRounds = 1;

  LogReader(SinkConfig config, NodeIdentity identity, PartitionControl partitions, CommitLog log) {
    this.identity = identity;
    this.partitions = partitions;
    this.log = log;
    this.partition = new KafkaPartition(identity.stream() + LogEntry.TOPIC_SUFFIX, 0);
    this.ignoresOthers = config.unstamped() == SinkConfig.Unstamped.IGNORE;
    this.checksName = log.expected() == 0;
  }

  KafkaPartition partition() {
    return partition;
  }

  /** Where the consumer must seek to in a partition. It will deliver again what is unread. */
  long resumeAt(KafkaPartition asked) {
    if (!asked.equals(partition)) {
      return 0;
    }
    unread.clear();
    return log.expected();
  }

  void accept(Collection<SinkRecord> records, long nowMillis) {
    silentFrom = Math.min(silentFrom, nowMillis + SILENCE_MILLIS);
    records.stream().filter(record -> partitions.of(record).equals(partition)).forEach(unread::add);
  }

  /**
   * Passes on records before the offset {@code limit}, up to the end of as many rounds as one apply
   * may have.
   */
  void feed(long limit, long nowMillis) throws SQLTransientException {
    while (!unread.isEmpty() && log.expected() < limit && log.waitingRounds() < mostRounds) {
      SinkRecord record = unread.remove();
      long offset = record.originalKafkaOffset();
      if (offset < log.expected() && hasRead) {
        throw new SQLTransientException("the consumer has gone back in the commit log");
      }
      byte[] value = record.value() instanceof byte[] bytes ? bytes : new byte[0];
      LogEntry entry = read(value, offset);
      boolean isOwn = entry != null && entry.sender().node().equals(identity.name());
      if (isOwn) {
        silentFrom = nowMillis + SILENCE_MILLIS;
      }
      if (!checksName) {
        CRC32C checksum = new CRC32C();
        checksum.update(value);
        log.offer(offset, checksum.getValue(), entry, nowMillis);
        hasRead = true;
      } else if (entry != null && isOwn) {
        requireThisNode(entry.sender());
        checksName = false;
        partitions.seekAll(this::resumeAt);
      }
    }
    if (log.waitingRounds() >= mostRounds) {
      mostRounds = Math.min(MOST_ROUNDS, 2 * mostRounds);
    }
  }

  private @Nullable LogEntry read(byte[] value, long offset) {
    try {
      return ignoresOthers && !LogEntryCodec.isEntry(value) ? null : LogEntryCodec.read(value);
    } catch (IllegalArgumentException e) {
      throw new BrokenStreamException(
          "Cannot read offset %s of %s: %s.".formatted(offset, partition.topic(), e.getMessage()));
    }
  }

  private void requireThisNode(LogEntry.Sender sender) {
    if (sender.installation() != identity.installation()) {
      throw new BrokenStreamException(
          "Topic %s has records of another node named '%s'. If that one runs, give this one another node.name. If it was removed, this node would apply its transactions again: remove the nodes, and deploy them with a new topic.prefix."
              .formatted(partition.topic(), identity.name()));
    }
  }

  /** Pauses while records are unread. */
  void controlFlow() {
    if (unread.isEmpty()) {
      partitions.readOnly(partition);
    } else {
      partitions.pauseAll();
    }
  }

  boolean isSilent(long nowMillis) {
    return nowMillis >= silentFrom;
  }
}
