package io.lockstep.source;

import io.lockstep.postgres.jdbc.Sessions;
import io.lockstep.postgres.jdbc.Sql;
import io.lockstep.postgres.snapshot.ExportedSnapshot;
import io.lockstep.protocol.CommitUnit;
import io.lockstep.protocol.Lsn;
import io.lockstep.protocol.ServerIdentity;
import io.lockstep.protocol.StreamPosition;
import io.lockstep.source.capture.CaptureExtension;
import io.lockstep.source.config.SourceConfig;
import io.lockstep.source.load.InitialLoad;
import io.lockstep.source.load.LoadNotes;
import io.lockstep.source.publish.JoinPermit;
import io.lockstep.source.publish.OffsetTracker;
import io.lockstep.source.publish.SourceOffset;
import io.lockstep.source.schema.CapturedTables;
import io.lockstep.source.time.Clock;
import io.lockstep.source.wal.MessageKind;
import io.lockstep.source.wal.ReplicationSlot;
import io.lockstep.source.wal.SourceServer;
import java.sql.SQLException;
import java.sql.SQLTransientException;
import java.time.Duration;
import org.apache.kafka.connect.errors.ConnectException;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * One epoch of a connector with a {@code join.name}. It loads one sink from a snapshot of its own,
 * and hands that over to the running stream at the snapshot's LSN. It keeps no slot, so a load that
 * is interrupted starts again.
 */
record JoinSession(Stages.Context context, Sessions sessions) {
  private static final Logger LOG = LoggerFactory.getLogger(JoinSession.class);

  private static final Duration PERMIT_TIMEOUT = Duration.ofSeconds(30);

  void load() throws SQLException, InterruptedException {
    SourceConfig config = context.config();
    SourceOffset last = context.offsets().latest();
    if (last == null || last.phase() != SourceOffset.Phase.STREAMING) {
      requireStream();
      // The running connector repeats its descriptions at the first note. At the second it gives up
      // any staged reload that the sink would have only the end of.
      context.notes().writeForStream(MessageKind.JOIN, "");
      try (ExportedSnapshot snapshot =
          ExportedSnapshot.ofTemporarySlot(
              sessions, Duration.ZERO, ExportedSnapshot.Listener.NONE)) {
        if (config.columns().isEmpty()) {
          context.notes().writeForStream(MessageKind.JOIN, "");
        } else {
          context.notes().writeForStream(MessageKind.JOIN, Lsn.format(snapshot.lsn()));
          Clock.Timer deadline = context.clock().timer();
          deadline.restart(PERMIT_TIMEOUT);
          new JoinPermit(context.connection(), Lsn.format(snapshot.lsn())).await(deadline);
        }
        load(snapshot, last != null);
      }
    }
    LOG.info(
        "Kafka has the load of join {}. Connector {} can be deleted.",
        config.join().name(),
        config.connectorName());
  }

  private void requireStream() throws SQLException {
    if (Sql.anyTrue(context.connection(), "SELECT pg_is_in_recovery()")) {
      throw new ConnectException(
          "A sink cannot join a stream that is read from a standby. Load every target again with lockstep restart --load.");
    } else if (new ReplicationSlot(context.config(), context.connection()).find().isEmpty()) {
      throw new SQLTransientException(
          "The stream's slot " + context.config().slot() + " does not exist yet");
    }
  }

  private void load(ExportedSnapshot snapshot, boolean again)
      throws SQLException, InterruptedException {
    OffsetTracker offsets = context.offsets();
    ServerIdentity identity =
        SourceServer.identify(
            sessions, offsets.nextEpoch(new SourceServer(context.connection()).clock()));
    CapturedTables captured = new CapturedTables(context.config(), "");
    SourceOffset start =
        new SourceOffset(
            identity.epoch(),
            identity.epoch(),
            SourceOffset.Phase.LOADING,
            StreamPosition.at(snapshot.lsn()),
            identity.system(),
            identity.timeline(),
            "",
            context.config().slot());
    offsets.advance(start);
    Stages stages = new Stages(context, start, captured, CaptureExtension.NONE);
    stages.publisher.announce(identity);
    InitialLoad load =
        stages.initialLoad(snapshot, new LoadNotes(context.notes(), offsets, context.clock()));
    if (again) {
      // DDL may be what ended the last attempt, and no reload can make up for a table here.
      load.lockTables();
    }
    load.begin();
    if (!captured.suspended().isEmpty()) {
      throw new SQLTransientException("A table was altered, truncated or locked during the load");
    }
    stages.publisher.mark(CommitUnit.Kind.HANDED_OVER);
    stages.publisher.drain();
    stages.publisher.heartbeat(0, SourceOffset.Phase.STREAMING, "");
  }
}
