package io.lockstep.bench;

import static java.nio.charset.StandardCharsets.UTF_8;

import io.lockstep.protocol.ApplyProgress;
import io.lockstep.protocol.Column;
import io.lockstep.protocol.KafkaPartition;
import io.lockstep.protocol.QualifiedName;
import io.lockstep.protocol.RecordType;
import io.lockstep.protocol.Stamp;
import io.lockstep.protocol.StampCodec;
import io.lockstep.protocol.Stamper;
import io.lockstep.protocol.StreamPosition;
import io.lockstep.protocol.TableSchema;
import io.lockstep.scheduler.batch.Batch;
import io.lockstep.scheduler.batch.DecodedChunk;
import io.lockstep.scheduler.batch.Scheduler;
import io.lockstep.scheduler.batch.SerialFallback;
import io.lockstep.scheduler.regroup.Checkpoint;
import io.lockstep.scheduler.regroup.Chunk;
import io.lockstep.scheduler.regroup.Regrouper;
import io.lockstep.scheduler.regroup.StampedRecord;
import io.lockstep.scheduler.regroup.StreamMetadata;
import io.lockstep.sink.config.SinkConfig;
import io.lockstep.sink.decode.ChangeDecoder;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Deque;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.concurrent.TimeUnit;
import java.util.stream.Stream;
import org.openjdk.jmh.annotations.Benchmark;
import org.openjdk.jmh.annotations.BenchmarkMode;
import org.openjdk.jmh.annotations.Fork;
import org.openjdk.jmh.annotations.Measurement;
import org.openjdk.jmh.annotations.Mode;
import org.openjdk.jmh.annotations.OperationsPerInvocation;
import org.openjdk.jmh.annotations.OutputTimeUnit;
import org.openjdk.jmh.annotations.Param;
import org.openjdk.jmh.annotations.Scope;
import org.openjdk.jmh.annotations.Setup;
import org.openjdk.jmh.annotations.State;
import org.openjdk.jmh.annotations.Warmup;

/**
 * Nanoseconds for each row, in the stages that need no server. {@code ./benchmark jmh} runs them.
 */
@State(Scope.Thread)
@BenchmarkMode(Mode.AverageTime)
@OutputTimeUnit(TimeUnit.NANOSECONDS)
@OperationsPerInvocation(StageBenchmarks.ROWS)
@Fork(
    value = 1,
    jvmArgs = {"-Xms1g", "-XX:+UseParallelGC"})
@Warmup(iterations = 3, time = 1)
@Measurement(iterations = 3, time = 1)
public class StageBenchmarks {
  static final int ROWS = 20_000;

  private static final ApplyProgress START = new ApplyProgress(1, 1, StreamPosition.at(1), false);
  private static final long SHAPE_ID = 1;
  private static final Column.Type TYPE =
      new Column.Type(new QualifiedName("pg_catalog", "int4"), -1);
  private static final TableSchema SHAPE =
      new TableSchema(
          new QualifiedName("public", "foo"),
          Stream.of("id", "value")
              .map(name -> new Column(name, name, TYPE, TYPE, name.equals("id"), false, true, null))
              .toList(),
          TableSchema.Identity.KEY,
          List.of(0),
          false,
          List.of(),
          List.of());
  private static final SinkConfig CONFIG =
      SinkConfig.of(Map.of("connection.url", "postgresql://unused/unused"));

  @Param({"1", "1000"})
  public int rowsInTransaction;

  private final List<StampedRecord> records = new ArrayList<>();
  private List<String> headers;
  private List<Chunk> chunks;
  private List<DecodedChunk> decoded;

  /**
   * Each stage's input is the output of the one before. Partitions arrive one after another, the
   * worst order.
   */
  @Setup
  public void prepare() {
    headers = stamp();
    StampCodec codec = new StampCodec();
    for (int partition = 0; partition < 4; partition++) {
      for (int row = partition; row < ROWS; row += 4) {
        String envelope =
            "{\"before\":null,\"after\":{\"id\":%d,\"value\":\"%s\"},\"source\":{\"name\":\"app\"},\"op\":\"u\"}"
                .formatted(row * 7919 % 10_000, Math.sqrt(row));
        records.add(
            new StampedRecord(
                new KafkaPartition("foo", partition),
                row,
                0,
                codec.read(headers.get(row)),
                envelope.getBytes(UTF_8),
                600));
      }
    }
    chunks = regroup();
    decoded = decode();
  }

  @Benchmark
  public List<String> stamp() {
    List<String> written = new ArrayList<>(ROWS);
    StampCodec codec = new StampCodec();
    Stamper<String> stamper =
        new Stamper<>(1, 1, START.position(), (stamp, record) -> written.add(codec.write(stamp)));
    for (int transaction = 1; transaction <= ROWS / rowsInTransaction; transaction++) {
      stamper.beginTransaction(100L * transaction, transaction, transaction);
      for (int row = 0; row < rowsInTransaction; row++) {
        stamper.add("", RecordType.UPDATE, SHAPE_ID, List.of());
      }
      stamper.end();
    }
    return written;
  }

  @Benchmark
  public List<Stamp> readStamps() {
    return headers.stream().map(new StampCodec()::read).toList();
  }

  @Benchmark
  public List<Chunk> regroup() {
    StreamMetadata metadata = new StreamMetadata(List.of());
    metadata.learn(SHAPE_ID, SHAPE);
    Regrouper regrouper = new Regrouper(new Checkpoint(START, Map.of()), metadata, 48 << 20, false);
    records.forEach(regrouper::offer);
    return Stream.generate(regrouper::poll).takeWhile(Objects::nonNull).toList();
  }

  @Benchmark
  public List<DecodedChunk> decode() {
    return chunks.stream()
        .<DecodedChunk>mapMulti(new ChangeDecoder(CONFIG, "bench", id -> SHAPE)::decode)
        .toList();
  }

  /** Keeps four batches in flight, so that each is checked against three others. */
  @Benchmark
  public int schedule() {
    Scheduler scheduler = new Scheduler(4, 32 << 20, SerialFallback.NONE);
    decoded.forEach(scheduler::offer);
    Deque<Batch> flying = new ArrayDeque<>();
    int batches = 0;
    while (!scheduler.isDrained()) {
      Stream.generate(() -> scheduler.next(0)).takeWhile(Objects::nonNull).forEach(flying::add);
      scheduler.finished(flying.remove(), 1_000_000, false);
      batches++;
    }
    return batches;
  }
}
