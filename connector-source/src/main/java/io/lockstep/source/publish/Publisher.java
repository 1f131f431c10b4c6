package io.lockstep.source.publish;

import static java.nio.charset.StandardCharsets.UTF_8;

import io.lockstep.protocol.CommitUnit;
import io.lockstep.protocol.ControlMessage;
import io.lockstep.protocol.ControlMessageCodec;
import io.lockstep.protocol.DeliveryWatermark;
import io.lockstep.protocol.Problem;
import io.lockstep.protocol.ProblemList;
import io.lockstep.protocol.RecordType;
import io.lockstep.protocol.ServerIdentity;
import io.lockstep.protocol.SpeculativeMessage;
import io.lockstep.protocol.SpeculativeMessageCodec;
import io.lockstep.protocol.Stamp;
import io.lockstep.protocol.StampCodec;
import io.lockstep.protocol.Stamper;
import io.lockstep.protocol.StreamPosition;
import io.lockstep.source.config.SourceConfig;
import io.lockstep.source.postgres.WalMessage;
import java.util.ArrayDeque;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.TimeUnit;
import java.util.function.Consumer;
import org.apache.kafka.connect.data.Schema;
import org.apache.kafka.connect.data.SchemaAndValue;
import org.apache.kafka.connect.data.SchemaBuilder;
import org.apache.kafka.connect.data.Struct;
import org.apache.kafka.connect.errors.ConnectException;
import org.apache.kafka.connect.header.ConnectHeaders;
import org.jspecify.annotations.Nullable;

/**
 * Sends one run's units, with the control messages that they need. The capture thread owns it.
 *
 * <p>Every record carries the offset of the last receipt, so a later run starts where receipts end:
 * on a unit boundary, with no stretch of the stream left unaccounted for.
 */
public final class Publisher {
  /** A converter's escapes can treble this, and Kafka takes 1 MB unless it is told otherwise. */
  public static final int MOST_HINT_BYTES = 330_000;

  private static final int RECORD_OVERHEAD_BYTES = 600;
  private static final long SILENCE_NANOS = TimeUnit.MILLISECONDS.toNanos(20);
  private static final Schema CONTROL =
      SchemaBuilder.struct()
          .name("io.lockstep.Control")
          .field(ControlMessage.NAME_FIELD, Schema.STRING_SCHEMA)
          .field(ControlMessage.BODY_FIELD, Schema.OPTIONAL_STRING_SCHEMA)
          .build();
  private static final Schema CONTROL_KEY =
      SchemaBuilder.struct()
          .name("io.lockstep.ControlKey")
          .field(ControlMessage.NAME_FIELD, Schema.STRING_SCHEMA)
          .build();

  private final SourceConfig config;
  private final RecordQueue queue;
  private final Encoding keys;
  private final Encoding values;
  private final Stamper<PendingRecord> stamper;
  private final StampCodec stamps = new StampCodec();
  private final Map<String, String> partition;
  private final Set<Long> described = new HashSet<>();
  private final ArrayDeque<AckWindow> windows = new ArrayDeque<>();
  private final Consumer<SourceOffset> onReceipt;
  private final SourceOffset start;
  private final long largestRecord;
  private @Nullable ServerIdentity unannounced;
  private Map<String, Object> offset;
  private long heartbeatDue;
  private boolean afterCommit;
  private long silentAt;

  /** Starts a run. {@code onReceipt} learns each offset from which a later run may start. */
  public Publisher(
      SourceConfig config,
      RecordQueue queue,
      ServerIdentity server,
      SourceOffset start,
      Consumer<SourceOffset> onReceipt) {
    this.config = config;
    this.queue = queue;
    this.keys = encoding(config, config.writesRawKeys());
    this.values = encoding(config, config.writesRawValues());
    this.stamper = new Stamper<>(start.stream(), server.run(), start.position(), this::send);
    this.partition = SourceOffset.partition(config.prefix());
    this.onReceipt = onReceipt;
    this.start = start;
    this.largestRecord = config.largestRecord();
    this.unannounced = server;
    this.offset = start.toMap();
    windows.add(new AckWindow(start.position()));
    postponeHeartbeat();
    if (config.streamsInProgress()) {
      // This ends an earlier run's speculations, and makes the topic before the sink hears of this
      // run and looks for it.
      hint(0, 0, null, SpeculativeMessageCodec.write(new SpeculativeMessage.Abort()));
    }
  }

  private static Encoding encoding(SourceConfig config, boolean raw) {
    return raw ? new JsonEncoding(config) : new StructEncoding(config);
  }

  private void send(Stamp stamp, PendingRecord record) {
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
    queue.add(partition, offset, record, headers, window);
  }

  public StreamPosition position() {
    return stamper.position();
  }

  Encoding keys() {
    return keys;
  }

  Encoding values() {
    return values;
  }

  void beginTransaction(WalMessage.Begin begin) {
    stamper.beginTransaction(begin.commitLsn(), begin.xid(), begin.micros());
  }

  /** Begins a unit that is no transaction. No commit that is still to come lies before lsn. */
  public void begin(CommitUnit.Kind kind, long lsn) {
    stamper.begin(kind, lsn, System.currentTimeMillis() * 1000);
    if (unannounced != null) {
      control(RecordType.NOTE, 0, ControlMessageCodec.write(unannounced));
      unannounced = null;
    }
  }

  public void end() {
    stamper.end();
  }

  /** Sends a unit that only marks a point in the stream. */
  public void mark(CommitUnit.Kind kind) {
    begin(kind, 0);
    control(RecordType.NOTE, 0, null);
    end();
  }

  /** Sends a control message in a unit of its own. */
  public void message(long lsn, String json) {
    begin(CommitUnit.Kind.HEARTBEAT, lsn);
    control(RecordType.NOTE, 0, json);
    end();
  }

  /** Says that a table has this shape from here on. */
  public void describe(TableFormat table) {
    described.add(table.shapeId());
    control(RecordType.DESCRIBE, table.shapeId(), table.description());
  }

  void describeOnce(TableFormat table) {
    if (!described.contains(table.shapeId())) {
      describe(table);
    }
  }

  /** Says that the rows which follow are all that a described table has. */
  public void load(long shapeId) {
    control(RecordType.LOAD, shapeId, null);
  }

  private void control(RecordType op, long shapeId, @Nullable String message) {
    add(note(ControlMessage.TOPIC_SUFFIX, message), op, shapeId, List.of());
  }

  /**
   * Sends a hint, outside any unit. Given the transaction's begin, its stamp has the unit that the
   * transaction is.
   */
  public void hint(long xid, long ordinal, WalMessage.@Nullable Begin begin, String text) {
    hint(
        begin == null ? unit(position(), position(), xid, 0) : unit(position(), begin),
        ordinal,
        text);
  }

  /** Sends the preview of a transaction that follows {@code from}, and returns where it ends. */
  public StreamPosition preview(StreamPosition from, WalMessage.Begin begin, String text) {
    CommitUnit unit = unit(from, begin);
    hint(unit, 0, text);
    return unit.to();
  }

  public static boolean fitsHint(String text) {
    return text.getBytes(UTF_8).length <= MOST_HINT_BYTES;
  }

  private CommitUnit unit(StreamPosition from, WalMessage.Begin begin) {
    return unit(from, StreamPosition.at(begin.commitLsn() + 1), begin.xid(), begin.micros());
  }

  private CommitUnit unit(StreamPosition from, StreamPosition to, long xid, long micros) {
    return new CommitUnit(
        start.stream(), start.run(), CommitUnit.Kind.TRANSACTION, from, to, xid, micros);
  }

  private void hint(CommitUnit unit, long ordinal, String text) {
    send(
        new Stamp(unit, ordinal, false, RecordType.EXTRA, 0, List.of()),
        note(SpeculativeMessage.TOPIC_SUFFIX, text));
  }

  /** Between units: says what keeps a target from following, from here on. */
  public void report(List<Problem> problems) {
    send(
        problemStamp(start, position()),
        note(ControlMessage.TOPIC_SUFFIX, ControlMessageCodec.write(new ProblemList(problems))));
    flush();
  }

  /** The same when there is no run. It does not wait for Kafka. */
  public static void report(
      SourceConfig config, RecordQueue queue, SourceOffset offset, List<Problem> problems) {
    ConnectHeaders headers = new ConnectHeaders();
    headers.add(
        Stamp.HEADER,
        new StampCodec().write(problemStamp(offset, offset.position())),
        Schema.STRING_SCHEMA);
    PendingRecord record =
        note(
            config,
            encoding(config, config.writesRawKeys()),
            encoding(config, config.writesRawValues()),
            ControlMessage.TOPIC_SUFFIX,
            ControlMessageCodec.write(new ProblemList(problems)));
    queue.add(SourceOffset.partition(config.prefix()), offset.toMap(), record, headers, null);
    queue.handOver();
  }

  private static Stamp problemStamp(SourceOffset run, StreamPosition at) {
    return new Stamp(
        new CommitUnit(run.stream(), run.run(), CommitUnit.Kind.HEARTBEAT, at, at, 0, 0),
        0,
        false,
        RecordType.EXTRA,
        0,
        List.of());
  }

  private PendingRecord note(String topicSuffix, @Nullable String message) {
    return note(config, keys, values, topicSuffix, message);
  }

  private static PendingRecord note(
      SourceConfig config,
      Encoding keys,
      Encoding values,
      String topicSuffix,
      @Nullable String message) {
    Struct key = new Struct(CONTROL_KEY).put(ControlMessage.NAME_FIELD, config.prefix());
    Struct value =
        new Struct(CONTROL)
            .put(ControlMessage.NAME_FIELD, config.prefix())
            .put(ControlMessage.BODY_FIELD, message);
    int bytes = RECORD_OVERHEAD_BYTES + (message == null ? 0 : message.length());
    return new PendingRecord(
        config.prefix() + topicSuffix, 0, keys.other(key), values.other(value), bytes, null);
  }

  void add(PendingRecord record, RecordType op, long shapeId, List<Integer> unchanged) {
    stamper.add(record, op, shapeId, unchanged);
  }

  static int bytes(SchemaAndValue value, int fields, int textBytes) {
    return RECORD_OVERHEAD_BYTES
        + (value.value() instanceof byte[] json
            ? json.length
            : RECORD_OVERHEAD_BYTES + 48 * fields + textBytes);
  }

  public boolean isHeartbeatDue() {
    long now = System.nanoTime();
    return now - heartbeatDue >= 0 || (afterCommit && now - silentAt >= 0);
  }

  /**
   * A transaction's unit ends before its commit record does. If no other follows, a heartbeat soon
   * after takes the target past that, for a client that waits there for its own write.
   */
  public void expectSilence() {
    silentAt = System.nanoTime() + SILENCE_NANOS;
    afterCommit = true;
  }

  private void postponeHeartbeat() {
    afterCommit = false;
    heartbeatDue = System.nanoTime() + config.heartbeatInterval().toNanos();
  }

  /**
   * Between units: moves the stream up to {@code lsn}, with a receipt for what Kafka has
   * acknowledged. The phase and the tables are those that hold here.
   */
  public void heartbeat(long lsn, SourceOffset.Phase phase, String tables) {
    windows.getLast().end = start.at(phase, position(), tables);
    windows.add(new AckWindow(position()));
    DeliveryWatermark watermark = null;
    SourceOffset receipted = null;
    for (DeliveryWatermark next = windows.element().watermark();
        next != null;
        next = windows.element().watermark()) {
      watermark = watermark == null ? next : watermark.andThen(next);
      receipted = windows.remove().end;
    }
    if (receipted != null) {
      offset = receipted.toMap();
    }
    begin(CommitUnit.Kind.HEARTBEAT, lsn);
    control(RecordType.NOTE, 0, watermark == null ? null : ControlMessageCodec.write(watermark));
    end();
    flush();
    if (receipted != null) {
      onReceipt.accept(receipted);
    }
    postponeHeartbeat();
  }

  public void flush() {
    queue.flush();
  }

  /** Waits until Kafka has acknowledged every unit so far. */
  public void drain() {
    queue.drain();
  }
}
