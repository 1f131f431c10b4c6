package io.lockstep.protocol.packed;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.lockstep.protocol.CommitUnit;
import io.lockstep.protocol.RecordType;
import io.lockstep.protocol.Row;
import io.lockstep.protocol.RowEvent;
import io.lockstep.protocol.Stamp;
import io.lockstep.protocol.StampCodec;
import io.lockstep.protocol.Stamper;
import io.lockstep.protocol.StreamPosition;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.HexFormat;
import java.util.List;
import java.util.Random;
import java.util.function.Supplier;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

class PackerTest {
  private static final int FULL_BYTES = 400;

  /** Format 1, as topics have it: two transactions on two tables. */
  private static final String STORED =
      "804c50010361707004094214bc0f0e540000000000000005630303310004c3a954fffffffffffffffe5602313764010242c404c304005501036101036254000000000000000575030331037801";

  @SuppressWarnings("ArrayRecordComponent") // It is never compared.
  private record Sent(Stamp stamp, byte[] value) {}

  private final List<Sent> sent = new ArrayList<>();
  private final StampCodec stamps = new StampCodec();
  private final Packer<byte[]> packer =
      new Packer<>(
          new Stamper<>(
              1,
              1,
              StreamPosition.at(1),
              (stamp, value) -> sent.add(new Sent(stamps.read(stamps.write(stamp)), value))),
          "app",
          FULL_BYTES,
          value -> value);

  private static Row row(String... values) {
    return new Row(values);
  }

  private static String print(RowEvent event) {
    return "%s %s %s>%s%s %s"
        .formatted(
            event.op(),
            event.schemaId(),
            event.before() == null ? "" : event.before().values(),
            event.after() == null ? "" : event.after().values(),
            event.unchanged(),
            event.version())
        .strip();
  }

  private static List<String> read(byte[] value) {
    List<String> entries = new ArrayList<>();
    new PackedReader(value)
        .read(
            new PackedReader.Handler() {
              @Override
              public void begin(PackedTransaction transaction) {
                entries.add(transaction.toString());
              }

              @Override
              public void change(RowEvent event) {
                entries.add(print(event));
              }
            });
    return entries;
  }

  private void commit(long lsn, RowEvent... events) {
    packer.beginTransaction(new PackedTransaction(lsn, 1_000 - lsn, 7));
    Stream.of(events).forEach(packer::pack);
    packer.end();
  }

  @Test
  void theStoredSampleIsWrittenAndRead() {
    commit(
        10,
        new RowEvent(RecordType.INSERT, 5, null, row("1", null, "é"), ""),
        new RowEvent(RecordType.DELETE, -2, row(""), null, "17"));
    commit(
        300,
        new RowEvent(RecordType.UPDATE, -2, row("a"), row("b"), ""),
        new RowEvent(
            RecordType.UPDATE, 5, null, new Row(new String[] {"1", "x", null}, List.of(2)), ""));
    assertThat(sent).isEmpty();
    packer.flush();

    assertThat(sent).hasSize(1);
    assertThat(HexFormat.of().formatHex(sent.get(0).value())).isEqualTo(STORED);
    assertThat(stamps.write(sent.get(0).stamp()))
        .isEqualTo("L1.T.1.1.1.0.12d.0.2bc.7/0.p.0!;s=5.fffffffffffffffe");
    assertThat(read(HexFormat.of().parseHex(STORED)))
        .containsExactly(
            new PackedTransaction(10, 990, 7).toString(),
            "INSERT 5 >[1, null, é][]",
            "DELETE -2 []>[] 17",
            new PackedTransaction(300, 700, 7).toString(),
            "UPDATE -2 [a]>[b][]",
            "UPDATE 5 >[1, x, null][2]");
  }

  private static RowEvent randomEvent(Random random) {
    Supplier<Row> row =
        () ->
            new Row(
                Stream.generate(
                        () ->
                            random.nextInt(4) == 0
                                ? null
                                : "é\0v".repeat(random.nextInt(random.nextInt(20) == 0 ? 70 : 3)))
                    .limit(random.nextInt(4))
                    .toArray(String[]::new));
    RecordType op =
        List.of(RecordType.INSERT, RecordType.UPDATE, RecordType.DELETE).get(random.nextInt(3));
    return new RowEvent(
        op,
        1 + random.nextInt(3),
        op == RecordType.DELETE || (op == RecordType.UPDATE && random.nextBoolean())
            ? row.get()
            : null,
        op == RecordType.DELETE ? null : row.get(),
        random.nextInt(9) == 0 ? "123~1" : "");
  }

  /**
   * Sends random transactions, with other records and flushes among their rows, and returns what is
   * in them.
   */
  private List<String> sendRandomly(Random random) {
    List<String> given = new ArrayList<>();
    for (long lsn = 10; lsn < 3_000; lsn += 10) {
      PackedTransaction transaction =
          new PackedTransaction(lsn, random.nextInt() & 0xFFFFFFFFL, random.nextLong());
      packer.beginTransaction(transaction);
      int size = random.nextInt(random.nextInt(10) == 0 ? 60 : 4);
      if (size > 0) {
        given.add(transaction.toString());
      }
      for (int i = 0; i < size; i++) {
        int dice = random.nextInt(40);
        if (dice == 0) {
          packer.add(new byte[0], RecordType.TRUNCATE, 1, List.of());
          given.add("TRUNCATE");
          continue;
        } else if (dice == 1) {
          packer.flush();
        } else if (dice == 2) {
          packer.unshare();
        }
        RowEvent event = randomEvent(random);
        packer.pack(event);
        given.add(print(event));
      }
      packer.end();
      assertThat(packer.position().lsn()).matches(at -> size == 0 || at == transaction.end().lsn());
    }
    packer.flush();
    return given;
  }

  @ParameterizedTest
  @ValueSource(longs = {1, 2, 3, 4, 5})
  void unitsTileTheStreamAndHaveEveryChangeInOrder(long seed) {
    List<String> given = sendRandomly(new Random(seed));
    List<String> read = new ArrayList<>();
    StreamPosition position = StreamPosition.at(1);
    int shared = 0;
    for (Sent record : sent) {
      Stamp stamp = record.stamp();
      CommitUnit unit = stamp.unit();
      boolean whole =
          stamp.op() == RecordType.PACKED && new PackedReader(record.value()).hasTransactions();
      assertThat(unit.from()).isEqualTo(position);
      if (whole) {
        assertThat(stamp.ordinal() == 0 && stamp.last()).isTrue();
        shared++;
      } else if (stamp.ordinal() == 0) {
        read.add(new PackedTransaction(unit.commitLsn(), unit.xid(), unit.micros()).toString());
      }
      read.addAll(
          stamp.op() == RecordType.PACKED ? read(record.value()) : List.of(stamp.op().name()));
      position = stamp.last() ? unit.to() : position;
    }
    assertThat(read).isEqualTo(given);
    assertThat(shared).isBetween(10, 150);
  }

  @Test
  void aLongRowHasARecordToItself() {
    RowEvent small = new RowEvent(RecordType.INSERT, 1, null, row("a"), "");
    commit(10, small);
    commit(
        20,
        small,
        new RowEvent(RecordType.INSERT, 1, null, row("x".repeat(FULL_BYTES)), ""),
        small);
    assertThat(sent).extracting(record -> read(record.value()).size()).containsExactly(2, 1, 1, 1);
  }

  /** {@code -Dfuzz.rounds=N} tries more. */
  @Test
  void damagedBytesAreReadOrRefusedButNeverCrashTheReader() {
    Random random = new Random(1);
    sendRandomly(random);
    List<byte[]> values = sent.stream().map(Sent::value).filter(value -> value.length > 0).toList();
    int rounds = Integer.getInteger("fuzz.rounds", 50_000);
    int refused = 0;
    for (int round = 0; round < rounds; round++) {
      byte[] sound = values.get(random.nextInt(values.size()));
      byte[] value =
          Arrays.copyOf(
              sound, random.nextInt(4) == 0 ? 1 + random.nextInt(sound.length + 9) : sound.length);
      for (int faults = random.nextInt(4); faults > 0; faults--) {
        int at = random.nextInt(value.length);
        Arrays.fill(
            value,
            at,
            Math.min(value.length, at + (random.nextInt(5) == 0 ? 12 : 1)),
            (byte) (random.nextBoolean() ? 0xFF : random.nextInt()));
      }
      try {
        read(value);
        assertThat(new PackedReader(value).heapBytes()).isBetween(value.length, 140 * value.length);
      } catch (IllegalArgumentException e) {
        assertThat(e).hasMessageStartingWith("it ");
        refused++;
      }
    }
    assertThat(refused).isBetween(rounds / 4, rounds - 1);
  }

  @Test
  void everyShortenedRecordIsRefused() {
    byte[] whole = HexFormat.of().parseHex(STORED);
    for (int length = 0; length < whole.length; length++) {
      byte[] part = Arrays.copyOf(whole, length);
      assertThatThrownBy(() -> read(part)).isInstanceOf(IllegalArgumentException.class);
    }
  }

  @Test
  void aLaterFormatAsksForAnUpgrade() {
    assertThatThrownBy(() -> read(HexFormat.of().parseHex("804c5002")))
        .hasMessageContainingAll("format 2", "Upgrade the sink");
  }
}
