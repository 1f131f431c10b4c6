package io.lockstep.sink.stock;

import static java.util.Objects.requireNonNull;
import static java.util.Objects.requireNonNullElse;

import io.lockstep.protocol.Partition;
import io.lockstep.protocol.Shape;
import io.lockstep.protocol.regroup.Bookmark;
import io.lockstep.protocol.regroup.BrokenStreamException;
import io.lockstep.protocol.regroup.Chunk;
import io.lockstep.protocol.regroup.Steering;
import io.lockstep.protocol.stock.Event;
import io.lockstep.protocol.stock.Marker;
import io.lockstep.protocol.stock.StockRegrouper;
import io.lockstep.sink.config.SinkConfig;
import io.lockstep.sink.regroup.FrontEnd;
import io.lockstep.sink.regroup.Partitions;
import io.lockstep.sink.regroup.Scout;
import io.lockstep.sink.regroup.Stall;
import io.lockstep.sink.regroup.Stamps;
import java.sql.SQLException;
import java.util.HashSet;
import java.util.List;
import java.util.Optional;
import java.util.Set;
import org.apache.kafka.connect.sink.SinkRecord;
import org.jspecify.annotations.Nullable;

/**
 * Feeds the records of an unmodified Debezium to a regrouper, and does what that asks of the
 * consumer.
 */
public final class StockIntake implements FrontEnd {
  private static final long SEARCH_MILLIS = 10_000;

  private final String stream;
  private final SinkConfig config;
  private final Partitions partitions;
  private final Scout scout;
  private final Stamps stamps;
  private final Formats formats;
  private final StockRecords records;
  private final StockRegrouper<Object> regrouper;
  private final Stall stall;
  private final Set<Partition> blocked = new HashSet<>();
  private final Set<Partition> stamped = new HashSet<>();
  private final Set<Partition> resumed;
  private final boolean tookOver;

  /** A record that cannot be used. What comes before it is applied first. */
  private @Nullable BrokenStreamException obstacle;

  private @Nullable BrokenStreamException damage;
  private boolean heardMarker;
  private long now;

  private final StockRecords.Listener listener =
      new StockRecords.Listener() {
        @Override
        public void marker(Marker marker) {
          if (!heardMarker || marker.partition().number() != 0) {
            requireOnePartition(marker.partition());
          }
          heardMarker = true;
          regrouper.offer(marker, now);
        }

        @Override
        public void event(Event<Object> event) {
          regrouper.offer(event);
        }

        @Override
        public void snapshotEnded() {
          regrouper.snapshotEnded(now);
        }
      };

  public StockIntake(
      String stream,
      SinkConfig config,
      StockLedger ledger,
      long budget,
      Partitions partitions,
      Scout scout)
      throws SQLException {
    this.stream = stream;
    this.config = config;
    this.partitions = partitions;
    this.scout = scout;
    this.stamps = new Stamps(config);
    this.stall = new Stall(stream, scout);
    this.formats = new Formats(config, ledger::targetColumns);
    this.records = new StockRecords(stream, formats);
    StockRegrouper.Start start =
        ledger.start(config, () -> scout.groupOffsets(stream + ".transaction"));
    this.resumed = start.bookmark().offsets().keySet();
    this.tookOver = start.otherSinkUntil() != 0;
    this.regrouper = new StockRegrouper<>(start, budget, ledger::expect);
  }

  private void requireOnePartition(Partition markers) {
    if (markers.number() != 0 || partitions.isAssigned(new Partition(markers.topic(), 1))) {
      throw new BrokenStreamException(
          "Topic "
              + markers.topic()
              + " has several partitions, so it does not keep the order of commits. Create it with one, as by a"
              + " topic.creation group with partitions=1 on Debezium. What it has now needs a JDBC sink, or a new load into new topics.");
    }
  }

  @Override
  public void accept(SinkRecord record, long nowMillis) {
    now = nowMillis;
    Partition partition = partitions.of(record);
    long offset = record.originalKafkaOffset();
    if (obstacle != null && blocked.contains(partition)) {
      return;
    }
    try {
      requireUnexpired(partition, offset);
      if (Stamps.isStamped(record)) {
        stamped.add(partition);
        regrouper.stamped(partition, offset, requireNonNull(stamps.read(record)).unit(), nowMillis);
      } else if (stamped.isEmpty() || !stamped.contains(partition)) {
        records.read(record, partition, listener);
      }
      regrouper.passed(partition, offset + 1);
    } catch (BrokenStreamException e) {
      blocked.add(partition);
      obstacle = requireNonNullElse(obstacle, e);
    }
  }

  /**
   * Transactional producers leave gaps of one. Another sink may have applied what expired before
   * this one began.
   */
  private void requireUnexpired(Partition partition, long offset) {
    long expected = regrouper.resumeAt(partition);
    if (offset > expected
        && (!tookOver || expected > 0 || resumed.contains(partition))
        && scout.beginning(partition) > expected) {
      throw new BrokenStreamException(
          "Records of "
              + partition
              + " from offset "
              + expected
              + " on have expired, and the target may lack them. If a JDBC sink has applied"
              + " them, take over from it with start.from=group. Otherwise load the target again, into new topics.");
    }
  }

  @Override
  public @Nullable Chunk<Object> poll() {
    try {
      Chunk<Object> chunk = damage == null ? regrouper.poll() : null;
      if (chunk != null) {
        stall.moved();
      }
      return chunk;
    } catch (BrokenStreamException e) {
      damage = e;
      return null;
    }
  }

  @Override
  public void steer(long nowMillis, boolean heldBack) {
    boolean stalled = stall.check(nowMillis, heldBack);
    if (damage != null
        || (obstacle != null
            && (stalled || regrouper.shortfall().isPresent())
            && !heldBack
            && stall.millis(nowMillis) > 500)) {
      throw requireNonNullElse(damage, obstacle);
    }
    if (regrouper.wantsEnds(nowMillis)) {
      scout.ends().ifPresent(ends -> regrouper.ends(ends, nowMillis));
    }
    if (stall.millis(nowMillis) > 0) {
      regrouper.awaited().stream()
          .filter(partition -> !blocked.contains(partition))
          .forEach(
              partition ->
                  scout.position(
                      partition,
                      offset -> {
                        requireUnexpired(partition, offset);
                        regrouper.passed(partition, offset);
                      }));
    }
    if (stalled) {
      regrouper.shortfall().ifPresent(what -> investigate(what, nowMillis));
    }
    scout.findTopics(nowMillis);
    Steering steering = regrouper.steer(nowMillis, heldBack);
    stamped.removeAll(steering.seeks().keySet());
    steering.paused().addAll(blocked);
    partitions.steer(steering);
  }

  private void investigate(String shortfall, long nowMillis) {
    if (!heardMarker
        && stall.millis(nowMillis) >= SEARCH_MILLIS
        && !config.subscription().test(stream + ".transaction")) {
      throw new BrokenStreamException(
          "The sink does not read "
              + stream
              + ".transaction, which has the order of commits. Set topics.regex to "
              + stream.replace(".", "\\.")
              + "\\..* and restart the task.");
    }
    stall.waitingFor(shortfall, nowMillis);
  }

  @Override
  public Shape shape(long id) {
    return formats.shape(id);
  }

  @Override
  public long resumeAt(Partition partition) {
    return regrouper.resumeAt(partition);
  }

  @Override
  public Bookmark bookmark() {
    return regrouper.bookmark();
  }

  @Override
  public List<String> takeFacts() {
    return List.of();
  }

  @Override
  public Optional<String> awaited() {
    return stall.awaited();
  }

  @Override
  public long bytes() {
    return regrouper.bytes();
  }
}
