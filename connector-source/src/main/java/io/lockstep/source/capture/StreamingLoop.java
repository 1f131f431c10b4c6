package io.lockstep.source.capture;

import io.lockstep.source.load.TableReloader;
import io.lockstep.source.publish.Publisher;
import io.lockstep.source.publish.SourceOffset;
import io.lockstep.source.schema.CapturedTables;
import io.lockstep.source.schema.SchemaPoller;
import io.lockstep.source.time.Clock;
import io.lockstep.source.wal.WalMessage;
import io.lockstep.source.wal.WalStream;
import java.sql.SQLException;

/** Publishes the slot's transactions, with heartbeats and reloads between them, until it fails. */
public final class StreamingLoop {
  private final WalStream wal;
  private final WalReader reader;
  private final TransactionHandler handler;
  private final Publisher publisher;
  private final CapturedTables captured;
  private final SchemaPoller schemas;
  private final TableReloader reloader;
  private final CaptureExtension extension;
  private final ProblemReports problems;

  /** Every commit before this has been read. */
  private long reached;

  public StreamingLoop(
      WalStream wal,
      WalReader reader,
      TransactionHandler handler,
      Publisher publisher,
      CapturedTables captured,
      SchemaPoller schemas,
      TableReloader reloader,
      CaptureExtension extension,
      Clock clock) {
    this.wal = wal;
    this.reader = reader;
    this.handler = handler;
    this.publisher = publisher;
    this.captured = captured;
    this.schemas = schemas;
    this.reloader = reloader;
    this.extension = extension;
    this.problems = new ProblemReports(publisher, schemas, reloader, wal, clock);
    this.reached = publisher.position().lsn();
  }

  public void stream() throws SQLException, InterruptedException {
    while (!Thread.interrupted()) {
      WalMessage message = reader.read();
      if (message == null) {
        publisher.flush();
      } else if (reach(startOf(message))) {
        handle(message);
      }
      if (!handler.isInTransaction()) {
        reloader.copyMore(message == null);
        betweenUnits();
      }
    }
    throw new InterruptedException();
  }

  private void handle(WalMessage message) throws SQLException, InterruptedException {
    reader.dispatch(message, handler);
    if (handler.isInTransaction()) {
      return;
    }
    long end = endOf(message);
    if (end != 0 && publisher.position().lsn() > reached) {
      publisher.scheduleEarlyHeartbeat();
    } else if (message instanceof WalMessage.KeepAlive) {
      // A keepalive means that the WAL sender has caught up, so flush without waiting for more.
      publisher.flush();
    }
    if (reach(end) && wal.isRestartDue(reached) && reader.isWorthRestarting()) {
      restartAt(reached);
    }
  }

  /** The LSN before which this message proves that every commit has been received, or 0. */
  private long startOf(WalMessage message) {
    if (message instanceof WalMessage.Begin begin) {
      return begin.commitLsn();
    } else if (message instanceof WalMessage.StreamCommit commit) {
      return commit.begin().commitLsn();
    }
    return message instanceof WalMessage.KeepAlive keepAlive && !handler.isInTransaction()
        ? keepAlive.lsn()
        : 0;
  }

  private static long endOf(WalMessage message) {
    if (message instanceof WalMessage.StreamCommit commit) {
      return commit.commit().endLsn();
    }
    return message instanceof WalMessage.Commit commit ? commit.endLsn() : 0;
  }

  /**
   * Advances to an LSN, unless it is 0, and sends any reload that is due. Returns false if the WAL
   * sender was restarted at the reload's LSN, so that the current message will come again.
   */
  private boolean reach(long lsn) throws SQLException, InterruptedException {
    if (lsn == 0) {
      return true;
    }
    reached = Math.max(reached, lsn);
    if (!reloader.sendIfReached(reached)) {
      return true;
    }
    handler.forgetFormats();
    problems.send();
    long restart = reloader.restartLsn();
    if (restart != 0) {
      restartAt(restart);
    }
    reloader.prepare();
    return restart == 0;
  }

  private void restartAt(long lsn) throws SQLException, InterruptedException {
    publisher.flush();
    reader.discard();

    reached = lsn;
    wal.restartAt(lsn);
  }

  private void betweenUnits() throws SQLException {
    handler.betweenUnits(reached, wal.isCaughtUp());
    if (publisher.isHeartbeatDue()) {
      publisher.heartbeat(reached, SourceOffset.Phase.STREAMING, captured.write());
    }
    extension.betweenUnits(publisher, reached);
    if (!reader.hasSentPast(reached) && schemas.watch(reached)) {
      handler.forgetSuspendedFormats();
      reloader.prepare();
    }
    if (captured.holdsUnits()) {
      // Sinks commit nothing until the reload, so it does not wait for a poll.
      reloader.prepare();
    }
    problems.sendIfDue();
  }
}
