package io.lockstep.bench;

import static java.nio.charset.StandardCharsets.UTF_8;

import io.lockstep.protocol.Column;
import io.lockstep.protocol.Cursor;
import io.lockstep.protocol.Name;
import io.lockstep.protocol.Op;
import io.lockstep.protocol.Partition;
import io.lockstep.protocol.Position;
import io.lockstep.protocol.Shape;
import io.lockstep.protocol.Stamp;
import io.lockstep.protocol.StampCodec;
import io.lockstep.protocol.Stamper;
import io.lockstep.protocol.regroup.Bookmark;
import io.lockstep.protocol.regroup.Chunk;
import io.lockstep.protocol.regroup.Entry;
import io.lockstep.protocol.regroup.Facts;
import io.lockstep.protocol.regroup.Regrouper;
import io.lockstep.scheduler.Batch;
import io.lockstep.scheduler.Caution;
import io.lockstep.scheduler.Scheduler;
import io.lockstep.scheduler.Work;
import io.lockstep.sink.config.SinkConfig;
import io.lockstep.sink.decode.Decoder;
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
@OperationsPerInvocation(Stages.ROWS)
@Fork(
    value = 1,
    jvmArgs = {"-Xms1g", "-XX:+UseParallelGC"})
@Warmup(iterations = 3, time = 1)
@Measurement(iterations = 3, time = 1)
public class Stages {
  static final int ROWS = 20_000;

  private static final Cursor START = new Cursor(1, 1, Position.at(1), false);
  private static final long SHAPE_ID = 1;
  private static final Column.Type TYPE = new Column.Type(new Name("pg_catalog", "int4"), -1);
  private static final Shape SHAPE =
      new Shape(
          new Name("public", "foo"),
          Stream.of("id", "value")
              .map(name -> new Column(name, name, TYPE, TYPE, name.equals("id"), false, true, null))
              .toList(),
          Shape.Identity.KEY,
          List.of(0),
          false,
          List.of(),
          List.of());
  private static final SinkConfig CONFIG =
      SinkConfig.of(Map.of("connection.url", "postgresql://unused/unused"));

  @Param({"1", "1000"})
  public int rowsInTransaction;

  private final List<Entry<Object>> entries = new ArrayList<>();
  private List<String> headers;
  private List<Chunk<Object>> chunks;
  private List<Work> works;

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
        entries.add(
            new Entry<>(
                new Partition("foo", partition),
                row,
                0,
                codec.read(headers.get(row)),
                envelope.getBytes(UTF_8),
                600));
      }
    }
    chunks = regroup();
    works = decode();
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
        stamper.add("", Op.UPDATE, SHAPE_ID, List.of());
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
  public List<Chunk<Object>> regroup() {
    Facts facts = new Facts();
    facts.learn(SHAPE_ID, SHAPE);
    Regrouper<Object> regrouper =
        new Regrouper<>(new Bookmark(START, Map.of()), facts, 48 << 20, false);
    entries.forEach(regrouper::offer);
    return Stream.generate(regrouper::poll).takeWhile(Objects::nonNull).toList();
  }

  @Benchmark
  public List<Work> decode() {
    return chunks.stream().map(new Decoder(CONFIG, id -> SHAPE)::decode).toList();
  }

  /** Keeps four batches in flight, so that each is checked against three others. */
  @Benchmark
  public int schedule() {
    Scheduler scheduler = new Scheduler(4, 32 << 20, Caution.NONE);
    works.forEach(scheduler::offer);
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
