package io.lockstep.source.synchronous;

import io.lockstep.postgres.catalog.Publication;
import io.lockstep.postgres.jdbc.Sessions;
import io.lockstep.postgres.jdbc.Sql;
import io.lockstep.postgres.synchronous.NodeIdentity;
import io.lockstep.postgres.synchronous.NodeSchema;
import io.lockstep.protocol.QualifiedName;
import io.lockstep.protocol.synchronous.LogEntry;
import io.lockstep.protocol.synchronous.LogEntryCodec;
import io.lockstep.source.config.SourceConfig;
import io.lockstep.source.metrics.SourceMetrics;
import io.lockstep.source.publish.OffsetTracker;
import io.lockstep.source.publish.PlainPublisher;
import io.lockstep.source.publish.RecordQueue;
import io.lockstep.source.time.Clock;
import io.lockstep.source.wal.MessageKind;
import io.lockstep.source.wal.ReplicationSlot;
import io.lockstep.source.wal.SourceServer;
import io.lockstep.source.wal.UndecodableException;
import io.lockstep.source.wal.WalMessage;
import io.lockstep.source.wal.WalStream;
import java.security.MessageDigest;
import java.security.NoSuchAlgorithmException;
import java.sql.Connection;
import java.sql.SQLException;
import java.time.Duration;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import org.apache.kafka.connect.errors.ConnectException;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * A synchronous node's source. It copies the node's messages to the commit log, at least once. A
 * message that is lost costs its session the verdict and nothing else, so a new slot will do.
 */
public final class LogForwarder {
  private static final Logger LOG = LoggerFactory.getLogger(LogForwarder.class);
  private static final int SIGNATURE_BYTES = 32;

  /** No session waits for a message of this age. After a crash the slot can be minutes behind. */
  private static final long STALE_MILLIS = 60_000;

  private final SourceConfig config;
  private final Sessions sessions;
  private final RecordQueue queue;
  private final OffsetTracker offsets;
  private final SourceMetrics metrics;
  private final Clock clock;
  private boolean installed;

  public LogForwarder(
      SourceConfig config,
      Sessions sessions,
      RecordQueue queue,
      OffsetTracker offsets,
      SourceMetrics metrics,
      Clock clock) {
    this.config = config;
    this.sessions = sessions;
    this.queue = queue;
    this.offsets = offsets;
    this.metrics = metrics;
    this.clock = clock;
  }

  /** Returns only by an exception. The next call goes on from the slot. */
  public void forward(Connection connection) throws SQLException, InterruptedException {
    // Connect compares partitions as bytes, so two keys would have to keep their order.
    Map<String, String> partition = Map.of("node", config.node());
    if (NodeIdentity.read(connection).isEmpty()
        && (installed || offsets.stored(partition) != null)) {
      throw removed();
    }
    if (!installed) {
      install(connection);
      installed = true;
    }
    ReplicationSlot slot = new ReplicationSlot(config, connection);
    createPublication(connection);
    if (slot.isLost()) {
      slot.drop();
    }
    if (slot.find().isEmpty()) {
      slot.create();
    }
    SourceServer server = new SourceServer(connection);
    PlainPublisher publisher =
        new PlainPublisher(
            queue, config.prefix() + LogEntry.TOPIC_SUFFIX, partition, Map.of("installed", true));
    byte[] secret =
        Sql.first(connection, "SELECT secret FROM lockstep.node", row -> row.getBytes(1))
            .orElseThrow(LogForwarder::removed);
    long oldestMicros = (server.clock() - STALE_MILLIS) * 1000;
    try (WalStream wal =
            WalStream.open(
                sessions,
                config,
                slot.find().orElseThrow().confirmed(),
                0,
                publisher::acknowledged);
        NodeKeeper keeper = new NodeKeeper(config, sessions.open(), clock)) {
      keeper.start();
      metrics.connected(true);
      LOG.info(
          "Node {} is forwarding its commits to {}{}",
          config.node(),
          config.prefix(),
          LogEntry.TOPIC_SUFFIX);
      while (!Thread.interrupted()) {
        keeper.throwIfFailed();
        WalMessage message = wal.take();
        if (message == null) {
          publisher.flush();
          metrics.caughtUp();
        } else if (message instanceof WalMessage.Emitted emitted
            && emitted.kind() == MessageKind.COMMITS) {
          LogEntry entry = verified(emitted.bytes(), secret);
          if (entry != null && !emitted.transactional()) {
            publisher.add(
                emitted.lsn(), entry.sender().micros() < oldestMicros ? List.of() : records(entry));
            if (wal.isRestartDue(emitted.lsn())) {
              publisher.flush();
              wal.restartAt(emitted.lsn());
            }
          }
        }
      }
      throw new InterruptedException();
    } catch (UndecodableException e) {
      LOG.warn(
          "Passing over WAL that the source cannot decode. Commits that wait in it will end with 08007.");
      createPublication(connection);
      slot.awaitRelease(Duration.ofSeconds(5));
      slot.advance(server.walEnd());
      throw e;
    }
  }

  private void install(Connection connection) throws SQLException {
    Map<String, String> problems = NodeValidator.problems(config, connection);
    if (!problems.isEmpty()) {
      throw new ConnectException(String.join("\n", problems.values()));
    }
    new NodeSchema(connection)
        .install(config.prefix(), config.node(), config.slot(), MessageKind.COMMITS.prefix);
  }

  static ConnectException removed() {
    return new ConnectException(
        "This database is no longer a synchronous node, as after lockstep remove. Delete this connector. To make it a node anew, stop the connector and reset its offsets.");
  }

  /** pgoutput needs a publication, although this one has no table. */
  private void createPublication(Connection connection) throws SQLException {
    if (Publication.find(connection, config.publication()).isEmpty()) {
      Sql.execute(
          connection,
          "CREATE PUBLICATION %1$s; COMMENT ON PUBLICATION %1$s IS %2$s"
              .formatted(
                  QualifiedName.quote(config.publication()),
                  Sql.literal(Publication.COMMENT + config.slot())));
    }
  }

  /** The entry in a message, unless another role has written that. */
  private static @Nullable LogEntry verified(byte[] message, byte[] secret) {
    if (message.length <= SIGNATURE_BYTES) {
      return null;
    }
    byte[] entry = Arrays.copyOfRange(message, SIGNATURE_BYTES, message.length);
    try {
      MessageDigest sha = MessageDigest.getInstance("SHA-256");
      byte[] digest = sha.digest(entry);
      sha.update(secret);
      return MessageDigest.isEqual(sha.digest(digest), Arrays.copyOf(message, SIGNATURE_BYTES))
          ? LogEntryCodec.read(entry)
          : null;
    } catch (NoSuchAlgorithmException e) {
      throw new IllegalStateException(e);
    }
  }

  private List<byte[]> records(LogEntry entry) {
    if (entry instanceof LogEntry.Piece whole) {
      metrics.committed(entry.sender().micros());
      return whole.split().stream().map(LogEntryCodec::write).toList();
    }
    return List.of(LogEntryCodec.write(entry));
  }
}
