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
import java.util.Collection;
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

  private final NodeIdentity identity;
  private final PartitionControl partitions;
  private final CommitLog log;
  private final KafkaPartition partition;
  private final boolean ignoresOthers;
  private boolean checksName;
  private boolean hasRead;
  private boolean mustSeek;
  private boolean atLimit;
  private long silentFrom = Long.MAX_VALUE;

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

  long resumeAt(KafkaPartition asked) {
    return asked.equals(partition) ? log.expected() : 0;
  }

  /** Takes the records before the offset {@code limit}. The others are read again later. */
  void accept(Collection<SinkRecord> records, long limit, long nowMillis)
      throws SQLTransientException {
    silentFrom = Math.min(silentFrom, nowMillis + SILENCE_MILLIS);
    for (SinkRecord record : records) {
      long offset = record.originalKafkaOffset();
      if (!partitions.of(record).equals(partition)) {
        continue;
      } else if (log.expected() >= limit) {
        mustSeek = true;
        break;
      } else if (offset < log.expected() && hasRead) {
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
        mustSeek = true;
        break;
      }
    }
    atLimit = log.expected() >= limit;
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

  /** Seeks back if records were left out, and pauses while the node is busy or held. */
  void controlFlow(boolean busy) {
    if (mustSeek) {
      partitions.seekAll(this::resumeAt);
      mustSeek = false;
    }
    if (busy || atLimit) {
      partitions.pauseAll();
    } else {
      partitions.readOnly(partition);
    }
  }

  boolean isSilent(long nowMillis) {
    return nowMillis >= silentFrom;
  }
}
