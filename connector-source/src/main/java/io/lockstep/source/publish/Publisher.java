package io.lockstep.source.publish;

import io.lockstep.postgres.definition.SchemaEvent;
import io.lockstep.protocol.CommitUnit;
import io.lockstep.protocol.ControlMessage;
import io.lockstep.protocol.ControlMessageCodec;
import io.lockstep.protocol.DeliveryWatermark;
import io.lockstep.protocol.Problem;
import io.lockstep.protocol.ProblemList;
import io.lockstep.protocol.RecordType;
import io.lockstep.protocol.RowEvent;
import io.lockstep.protocol.ServerIdentity;
import io.lockstep.protocol.Stamp;
import io.lockstep.protocol.StampCodec;
import io.lockstep.protocol.Stamper;
import io.lockstep.protocol.StreamPosition;
import io.lockstep.protocol.packed.PackedFormat;
import io.lockstep.protocol.packed.PackedTransaction;
import io.lockstep.protocol.packed.Packer;
import io.lockstep.protocol.packed.StageMessage;
import io.lockstep.source.config.SourceConfig;
import io.lockstep.source.time.Clock;
import io.lockstep.source.wal.WalMessage;
import java.time.Duration;
import java.util.ArrayDeque;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.function.BiConsumer;
import java.util.function.BooleanSupplier;
import java.util.function.Consumer;
import org.apache.kafka.connect.data.Schema;
import org.apache.kafka.connect.data.SchemaAndValue;
import org.apache.kafka.connect.data.Struct;
import org.apache.kafka.connect.errors.ConnectException;
import org.apache.kafka.connect.header.ConnectHeaders;
import org.jspecify.annotations.Nullable;

/**
 * Stamps and queues one source epoch's units, with the control messages that they need. The capture
 * thread owns it.
 *
 * <p>Every record carries the offset of the last delivery watermark. So a later epoch starts on a
 * unit boundary, and the watermarks of the two leave no gap.
 */
public final class Publisher {
  private static final Duration SILENCE = Duration.ofMillis(20);

  /**
   * When a packed record is full. Twice this, in base64, is well under Kafka's default limit of 1
   * MB.
   */
  private static final int PACKED_BYTES = 96 << 10;

  private final SourceConfig config;
  private final OwnRecords records;
  private final RecordQueue queue;
  private final Packer<PendingRecord> units;
  private final StampCodec stamps = new StampCodec();
  private final Map<String, String> partition;
  private final Set<Long> described = new HashSet<>();
  private final ArrayDeque<AckWindow> windows = new ArrayDeque<>();
  private final Consumer<SourceOffset> onDelivered;
  private final SourceOffset start;
  private final long largestRecord;
  private final String topicPrefix;

  private final Clock clock;
  private final Clock.Timer heartbeat;
  private final Clock.Timer silence;
  private @Nullable ServerIdentity identity;
  private @Nullable ServerIdentity unannounced;
  private Map<String, Object> offset;

  private boolean afterCommit;
  private BooleanSupplier holds = () -> false;
  private int schemaEvents;
  private boolean forOthers;

  /** {@code onDelivered} gets each offset from which a later epoch may start. */
  public Publisher(
      SourceConfig config,
      RecordQueue queue,
      SourceOffset start,
      Consumer<SourceOffset> onDelivered,
      Clock clock) {
    this.config = config;
    this.queue = queue;
    this.records = new OwnRecords(config);
    this.units =
        new Packer<>(
            new Stamper<>(start.generation(), start.epoch(), start.position(), this::send),
            config.prefix(),
            (int) Math.min(PACKED_BYTES, config.largestRecord() / 4),
            records::packed);
    this.partition = SourceOffset.partition(config.prefix());
    this.onDelivered = onDelivered;
    this.start = start;
    this.largestRecord = config.largestRecord();
    this.topicPrefix = config.join().prefix();

    this.offset = start.toMap();
    this.clock = clock;
    this.heartbeat = clock.timer();
    this.silence = clock.timer();
    windows.add(new AckWindow(start.position()));
    postponeHeartbeat();
  }

  /** Sends the server identity at the start of the next unit that is not a transaction. */
  public void announce(ServerIdentity server) {
    identity = server.withForeignTopics(config.hasForeignTopics());
    unannounced = identity;
    if (config.packs()) {
      // Creates the topic before the sink hears of this epoch and looks for it.
      sendExtra(here(), 0, PackedFormat.TOPIC_SUFFIX, "");
    }
  }

  /** Sends the server identity and each table's schema again, for a sink that joins. */
  public void repeatDescriptions() {
    unannounced = identity;
    described.clear();
  }

  private void send(Stamp stamp, PendingRecord record) {
    send(stamp, record, partition, offset);
  }

  private void send(
      Stamp stamp,
      PendingRecord record,
      Map<String, ?> sourcePartition,
      Map<String, ?> sourceOffset) {
    if (record.value().value() instanceof byte[] json && json.length > largestRecord) {
      queue.flush();
      throw new ConnectException(
          "A record of "
              + stamp.unit().describe()
              + " for "
              + record.topic()
              + " has "
              + json.length
              + " bytes, which is too large for Kafka. Raise"
              + " producer.override.max.request.size, producer.override.buffer.memory and the topic's max.message.bytes well above that, and restart the task.");
    }
    ConnectHeaders headers = new ConnectHeaders();
    headers.add(
        Stamp.HEADER, stamps.write(stamp.versioned(record.version())), Schema.STRING_SCHEMA);
    if (record.extraHeader() != null) {
      headers.add(record.extraHeader().getKey(), record.extraHeader().getValue());
    }
    AckWindow window = stamp.op() == RecordType.EXTRA ? null : windows.getLast();
    if (window != null) {
      window.sent++;
    }
    queue.add(
        new RecordQueue.Tracked(
            sourcePartition,
            sourceOffset,
            topicPrefix.isEmpty() ? record : record.inTopic(topicPrefix + record.topic()),
            headers,
            window,
            config.hasForeignTopics() ? RecordQueue.Audience.SINK : RecordQueue.Audience.ALL));
  }

  /**
   * Makes the source offset wait for one record that only other consumers read, and returns what
   * sends it. Such a record has no stamp, and is in no unit.
   */
  public BiConsumer<PendingRecord, ConnectHeaders> reserveForeign() {
    AckWindow window = windows.getLast();
    window.sent++;
    return (record, headers) ->
        queue.add(
            new RecordQueue.Tracked(
                partition, offset, record, headers, window, RecordQueue.Audience.OTHERS));
  }

  /** Between units: has Connect store an offset under another source partition. */
  public void storeOffset(Map<String, ?> otherPartition, Map<String, ?> otherOffset) {
    send(
        new Stamp(here(), 0, false, RecordType.EXTRA, 0, List.of()),
        records.message(ControlMessage.TOPIC_SUFFIX, null),
        otherPartition,
        otherOffset);
  }

  public StreamPosition position() {
    return units.position();
  }

  /** A key in the form that the key converter takes. */
  public SchemaAndValue key(Struct key) {
    return records.key(key);
  }

  public SchemaAndValue value(Struct value) {
    return records.value(value);
  }

  public void beginTransaction(WalMessage.Begin begin) {
    units.beginTransaction(new PackedTransaction(begin.commitLsn(), begin.xid(), begin.micros()));
  }

  /** Keeps the open transaction out of any record that has others. */
  public void unshare() {
    units.unshare();
  }

  /** As {@link Stamper#beginChunk}. */
  public void beginChunk(CommitUnit.Kind kind, long lsn, double loadedShare) {
    units.beginChunk(kind, lsn, loadedShare, clock.micros());
  }

  /** Begins a unit that is not a transaction. Every commit before {@code lsn} must be sent. */
  public void begin(CommitUnit.Kind kind, long lsn) {
    units.begin(kind, lsn, clock.micros());
    if (unannounced != null) {
      control(RecordType.NOTE, 0, ControlMessageCodec.write(unannounced));
      unannounced = null;
    }
  }

  /** From now on, marks each unit at whose end this is true with {@link RecordType#HOLD}. */
  public void holdWhile(BooleanSupplier lacksRows) {
    holds = lacksRows;
  }

  public void end() {
    if (units.hasRecords() && holds.getAsBoolean()) {
      control(RecordType.HOLD, 0, null);
    }
    units.end();
    schemaEvents = 0;
  }

  /** Signs a schema event, and adds it to the open unit. */
  public void schemaEvent(SchemaEvent event) {
    for (String piece : config.signer().pack(units.unshare(), schemaEvents++, event.write())) {
      control(RecordType.SCHEMA, 0, piece);
    }
  }

  /** Sends a unit that only marks a point in the stream. */
  public void mark(CommitUnit.Kind kind) {
    begin(kind, 0);
    mark();
    end();
  }

  /** Keeps the open unit from being left out as empty. */
  public void mark() {
    control(RecordType.NOTE, 0, null);
  }

  /** Sends a control message in a unit of its own. */
  public void message(long lsn, String json) {
    begin(CommitUnit.Kind.HEARTBEAT, lsn);
    control(RecordType.NOTE, 0, json);
    end();
  }

  /** Says that a table has this schema from here on. */
  public void describe(long schemaId, String json) {
    described.add(schemaId);
    control(RecordType.DESCRIBE, schemaId, json);
  }

  public void describeOnce(long schemaId, String json) {
    if (!forOthers && !described.contains(schemaId)) {
      describe(schemaId, json);
    }
  }

  /** Says that the rows which follow are all that a described table has. */
  public void load(long schemaId) {
    control(RecordType.LOAD, schemaId, null);
  }

  /** Says that a described table was truncated, where it has no topic to say so. */
  public void truncate(long schemaId) {
    control(RecordType.TRUNCATE, schemaId, null);
  }

  private void control(RecordType op, long schemaId, @Nullable String message) {
    add(records.message(ControlMessage.TOPIC_SUFFIX, message), op, schemaId, List.of());
  }

  /**
   * Sends a message outside any unit, to the topic {@code <topic.prefix>} and a suffix. No
   * watermark waits for it.
   */
  public void sendExtra(CommitUnit unit, long ordinal, String topicSuffix, String text) {
    send(
        new Stamp(unit, ordinal, false, RecordType.EXTRA, 0, List.of()),
        records.message(topicSuffix, text));
  }

  /** A unit of this epoch, to stamp a message for {@link #sendExtra}. */
  public CommitUnit unit(
      CommitUnit.Kind kind, StreamPosition from, StreamPosition to, long xid, long micros) {
    return new CommitUnit(start.generation(), start.epoch(), kind, from, to, xid, micros);
  }

  private CommitUnit here() {
    return unit(CommitUnit.Kind.HEARTBEAT, position(), position(), 0, 0);
  }

  /** Between units: sends the current problems to the control topic, without waiting for Kafka. */
  public void report(List<Problem> problems) {
    sendExtra(
        here(),
        0,
        ControlMessage.TOPIC_SUFFIX,
        ControlMessageCodec.write(new ProblemList(problems)));
    queue.handOver();
  }

  /** Adds a row change to the open unit, in a packed record. */
  public void pack(RowEvent event) {
    units.pack(event);
  }

  /** Adds a record to the open unit. */
  public void add(PendingRecord record, RecordType op, long schemaId, List<Integer> unchanged) {
    units.add(record, forOthers ? RecordType.EXTRA : op, schemaId, unchanged);
  }

  /** Makes the records that this adds {@link RecordType#EXTRA}, which a sink passes over. */
  public void addForOthers(Runnable adding) {
    forOthers = true;
    adding.run();
    forOthers = false;
  }

  /** Adds a part of a staged reload to the open unit. */
  public void stage(StageMessage message) {
    control(RecordType.STAGE, 0, message.write());
  }

  /** Tells sinks a table schema, without saying that the table has it yet. */
  public void introduce(long schemaId, String json) {
    control(RecordType.NOTE, schemaId, json);
  }

  public boolean isHeartbeatDue() {
    return heartbeat.isDue() || (afterCommit && silence.isDue());
  }

  /**
   * Schedules an early heartbeat, in case no transaction follows. A unit ends before its commit
   * record does, and a client that waits on the target for its own write needs the progress to pass
   * that record.
   */
  public void scheduleEarlyHeartbeat() {
    silence.restart(SILENCE);
    afterCommit = true;
  }

  private void postponeHeartbeat() {
    afterCommit = false;
    heartbeat.restart(config.heartbeatInterval());
  }

  /**
   * Between units: moves the stream up to {@code lsn}, with a watermark for what Kafka has
   * acknowledged. {@code phase} and {@code tables} go into the source offset for this position.
   */
  public void heartbeat(long lsn, SourceOffset.Phase phase, String tables) {
    units.flush();
    windows.getLast().end = start.at(phase, position(), tables);
    windows.add(new AckWindow(position()));
    DeliveryWatermark watermark = null;
    SourceOffset delivered = null;
    for (DeliveryWatermark next = windows.element().watermark();
        next != null;
        next = windows.element().watermark()) {
      watermark = watermark == null ? next : watermark.andThen(next);
      delivered = windows.remove().end;
    }
    if (delivered != null) {
      offset = delivered.toMap();
    }
    begin(CommitUnit.Kind.HEARTBEAT, lsn);
    control(RecordType.NOTE, 0, watermark == null ? null : ControlMessageCodec.write(watermark));
    end();
    flush();
    if (delivered != null) {
      onDelivered.accept(delivered);
    }
    postponeHeartbeat();
  }

  /** Hands over every whole unit, without waiting for more to fill a record. */
  public void flush() {
    units.flush();
    queue.flush();
  }

  /** Waits until Kafka has acknowledged every unit so far. */
  public void drain() {
    units.flush();
    queue.drain();
  }
}
