package io.lockstep.sink;

import static java.util.Objects.requireNonNull;

import io.lockstep.protocol.Cursor;
import io.lockstep.protocol.Partition;
import io.lockstep.protocol.regroup.BrokenStreamException;
import io.lockstep.protocol.regroup.Chunk;
import io.lockstep.protocol.stock.StockRegrouper;
import io.lockstep.scheduler.Caution;
import io.lockstep.scheduler.Scheduler;
import io.lockstep.sink.apply.Worker;
import io.lockstep.sink.config.SinkConfig;
import io.lockstep.sink.database.Claimant;
import io.lockstep.sink.database.Ledger;
import io.lockstep.sink.database.Orders;
import io.lockstep.sink.database.Sessions;
import io.lockstep.sink.database.UncheckedSqlException;
import io.lockstep.sink.decode.Decoder;
import io.lockstep.sink.mesh.Peer;
import io.lockstep.sink.mesh.Tombstones;
import io.lockstep.sink.metrics.Meters;
import io.lockstep.sink.regroup.FrontEnd;
import io.lockstep.sink.regroup.Intake;
import io.lockstep.sink.regroup.Partitions;
import io.lockstep.sink.regroup.Scout;
import io.lockstep.sink.regroup.SourceProblems;
import io.lockstep.sink.schedule.Crew;
import io.lockstep.sink.schedule.Keeper;
import io.lockstep.sink.schedule.Planner;
import io.lockstep.sink.schedule.ProblemBoard;
import io.lockstep.sink.schedule.Trouble;
import io.lockstep.sink.speculate.Spares;
import io.lockstep.sink.stock.StockIntake;
import io.lockstep.sink.stock.StockLedger;
import io.lockstep.sink.table.Bindings;
import java.sql.Connection;
import java.sql.SQLException;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Collection;
import java.util.List;
import java.util.Map;
import java.util.Queue;
import java.util.concurrent.ConcurrentLinkedQueue;
import org.apache.kafka.connect.sink.SinkRecord;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Everything that the sink has in memory for one epoch. After any failure it is thrown away whole.
 */
final class Pipeline implements AutoCloseable {
  private static final Logger LOG = LoggerFactory.getLogger(Pipeline.class);
  private static final Duration ROOM_PATIENCE = Duration.ofMillis(200);

  private final Queue<Trouble> troubles = new ConcurrentLinkedQueue<>();
  private final Sessions sessions;
  private final Partitions partitions;
  private final Meters meters;
  private final long regroupBudget;
  private final Cursor start;
  private final FrontEnd intake;
  private final Spares spares;
  private final Crew crew;
  private final Planner planner;
  private final Keeper keeper;
  private @Nullable BrokenStreamException broken;

  /** Who wrote a stream's first record. */
  record Writer(String stream, boolean stock) {}

  /** Claims the stream, and goes on from where the target is. */
  Pipeline(
      Writer writer,
      SinkConfig config,
      Claimant claimant,
      Caution caution,
      Partitions partitions,
      Scout scout,
      Meters meters)
      throws SQLException {
    String stream = writer.stream();
    this.partitions = partitions;
    this.meters = meters;
    this.regroupBudget = config.bufferBytes() / 2;
    this.sessions = new Sessions(config);
    try {
      Connection control = sessions.control();
      Ledger ledger = new Ledger(control, stream, config.connector(), claimant);
      StockLedger stockLedger = new StockLedger(control, ledger);
      Bindings bindings = new Bindings(config, stream);
      Peer peer = new Peer();
      SourceProblems problems = new SourceProblems(config.routes());
      Orders orders = new Orders(control, ledger);
      List<Worker> workers =
          Crew.hire(
              config.workers(),
              () ->
                  new Worker(
                      sessions.apply(stream), config, ledger, stockLedger, bindings, peer, meters));
      String name = "lockstep-" + config.connector();
      start = ledger.start().cursor();
      spares = new Spares(config, sessions, ledger, meters, this::committed);
      intake =
          (start.equals(Cursor.NONE) ? writer.stock() : StockRegrouper.continues(start))
              ? new StockIntake(stream, config, stockLedger, regroupBudget, partitions, scout)
              : new Intake(
                  stream,
                  ledger.start(),
                  ledger.facts(),
                  config,
                  regroupBudget,
                  partitions,
                  scout,
                  spares,
                  peer,
                  problems,
                  caution.inOrderUntil());
      crew = new Crew(name, workers, spares, troubles::add);
      Scheduler scheduler =
          config.latestWins()
              ? Scheduler.besideWriters(config.bufferBytes() / 3, caution)
              : new Scheduler(config.workers(), config.bufferBytes() / 3, caution);
      planner =
          new Planner(
              name,
              start,
              new Decoder(config, intake::shape),
              scheduler,
              crew,
              config.bufferBytes() / 6,
              meters,
              troubles::add);
      try {
        keeper =
            new Keeper(
                name,
                ledger,
                orders,
                new ProblemBoard(orders, problems, meters, start),
                new Tombstones(control, config, stream, peer),
                planner,
                crew,
                spares,
                troubles::add);
      } catch (SQLException e) {
        planner.close();
        throw e;
      }
    } catch (SQLException | RuntimeException e) {
      sessions.close();
      throw e;
    }
    partitions.seekAll(intake::resumeAt);
    LOG.info(
        "Applying stream '{}' to {} from {} on {} connections",
        stream,
        config.url(),
        start.position(),
        config.workers());
  }

  /** Takes records in, and says whether more is ready than the workers have room for. */
  boolean put(Collection<SinkRecord> records, long nowMillis) throws InterruptedException {
    if (broken != null) {
      if (planner.bytes() == 0) {
        troubles.add(new Trouble(broken, null));
      }
      return false;
    }
    try {
      return take(records, nowMillis);
    } catch (UncheckedSqlException e) {
      troubles.add(new Trouble(requireNonNull(e.getCause()), null));
      return true;
    }
  }

  private boolean take(Collection<SinkRecord> records, long nowMillis) throws InterruptedException {
    for (SinkRecord record : records) {
      intake.accept(record, nowMillis);
    }
    boolean heldBack = handOver();
    if (heldBack && intake.bytes() > regroupBudget / 4 && planner.awaitRoom(ROOM_PATIENCE)) {
      heldBack = handOver();
    }
    try {
      intake.steer(nowMillis, heldBack);
    } catch (BrokenStreamException e) {
      // The transactions before the break are applied first.
      broken = e;
      partitions.pauseAll();
    }
    // The search for a missing record moves the offsets past it, and a restart must find it again.
    if (broken == null && keeper.wantsBookmark()) {
      keeper.keep(intake.bookmark(), intake.takeFacts());
    }
    keeper.report(intake.awaited().orElse(""));
    meters.bufferedBytes(intake.bytes() + planner.bytes() + spares.bytes());
    return heldBack || spares.bytes() > 0;
  }

  private boolean handOver() {
    long room = planner.room();
    List<Chunk<Object>> chunks = new ArrayList<>();
    long bytes = 0;
    while (bytes < room) {
      Chunk<Object> chunk = intake.poll();
      if (chunk == null) {
        break;
      }
      chunks.add(chunk);
      bytes += chunk.bytes();
    }
    if (!chunks.isEmpty()) {
      planner.offer(chunks, bytes);
    }
    return bytes >= room;
  }

  long resumeAt(Partition partition) {
    return intake.resumeAt(partition);
  }

  Map<Partition, Long> savedOffsets() {
    return keeper.saved();
  }

  private Cursor committed() {
    return planner.committed();
  }

  boolean hasCommitted() {
    return !planner.committed().equals(start);
  }

  /** Whether it has applied all of stock Debezium's records, and our own source's come next. */
  boolean hasHandedOver() {
    return intake instanceof StockIntake && planner.committed().run() == StockRegrouper.HANDED_OVER;
  }

  /** What has gone wrong, oldest first. It is complete once the pipeline is closed. */
  Collection<Trouble> troubles() {
    return troubles;
  }

  @Override
  public void close() {
    keeper.close();
    spares.close();
    planner.close();
    sessions.close();
    crew.close();
    meters.busyConnections(0);
    meters.bufferedBytes(0);
  }
}
