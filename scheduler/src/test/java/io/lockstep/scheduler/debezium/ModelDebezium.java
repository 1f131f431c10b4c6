package io.lockstep.scheduler.debezium;

import io.lockstep.protocol.KafkaPartition;
import io.lockstep.protocol.RecordType;
import java.util.ArrayList;
import java.util.HashSet;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.SplittableRandom;
import java.util.function.LongFunction;
import java.util.stream.IntStream;

/**
 * Writes a random history as Debezium does, with crashes. After one, each partition has lost some
 * of what was not acknowledged, and the connector resumes from an acknowledged record: counting on
 * with no BEGIN, or from 1 after an earlier transaction's empty END.
 */
final class ModelDebezium {
  static final KafkaPartition MARKERS = new KafkaPartition("transaction", 0);

  /** A change. Its id is unique, and its payload is what the topics show of it. */
  record Row(long lsn, RecordType op, String payload, int partition) {}

  record Transaction(long xid, long endLsn, List<Row> rows) {}

  /** A record that was sent, and how many rows of which transaction a restart from it skips. */
  private record Sent(
      KafkaPartition partition,
      LongFunction<Object> atOffset,
      int transaction,
      int rows,
      long count) {}

  final List<Transaction> history = new ArrayList<>();
  final Map<KafkaPartition, List<Object>> topics = new LinkedHashMap<>();

  /** Whether the connector itself lost an event, or mixed two numberings. */
  boolean mayStop;

  private final SplittableRandom random;
  private long millis = 1;
  private Sent renumberedFrom;

  ModelDebezium(SplittableRandom random) {
    this.random = random;
    topics.put(MARKERS, new ArrayList<>());
    IntStream.range(0, 6).forEach(number -> topics.put(partition(number), new ArrayList<>()));
    makeHistory();
    Sent resume = null;
    for (int crashes = random.nextInt(4); crashes >= 0; crashes--) {
      List<Sent> sent = run(resume);
      if (crashes == 0) {
        sent.forEach(this::append);
      } else {
        resume = crash(sent, resume);
      }
      millis += 3_000;
    }
  }

  private static KafkaPartition partition(int number) {
    return new KafkaPartition(number < 3 ? "keyed" : "keyless", number % 3);
  }

  private void makeHistory() {
    long lsn = 10;
    for (int xid = 1; xid <= 12; xid++) {
      List<Row> rows = new ArrayList<>();
      for (int statements = random.nextInt(5); statements > 0; statements--) {
        lsn += 10;
        int kind = random.nextInt(10);
        if (kind == 0) {
          rows.add(new Row(lsn, RecordType.OLD_KEY, "old" + lsn, random.nextInt(3)));
          rows.add(new Row(lsn, RecordType.NEW_KEY, "new" + lsn, random.nextInt(3)));
        }
        for (int copied = kind == 0 ? 0 : kind < 3 ? 5 : 1; copied > 0; copied--) {
          rows.add(
              kind % 2 == 0
                  ? new Row(lsn, RecordType.INSERT, "alike" + random.nextInt(2), -1)
                  : new Row(lsn, RecordType.INSERT, lsn + "/" + copied, random.nextInt(3)));
        }
      }
      lsn += 10;
      history.add(new Transaction(xid, lsn, rows));
    }
  }

  private List<Sent> run(Sent resume) {
    List<Sent> sent = new ArrayList<>();
    int from = resume == null ? 0 : resume.transaction();
    boolean replaysEarlier = from > 0 && random.nextBoolean();
    if (replaysEarlier) {
      mark(sent, history.get(from - 1), 0, 0, new Sent(null, null, from, resume.rows(), 0));
      mark(
          sent,
          history.get(from - 1),
          history.get(from - 1).endLsn(),
          0,
          new Sent(null, null, from, resume.rows(), 0));
    }
    for (int t = from; t < history.size(); t++) {
      Transaction transaction = history.get(t);
      int skipped = t == from && resume != null ? skip(transaction, resume.rows()) : 0;
      boolean countsOn = t == from && resume != null && !replaysEarlier && resume.count() > 0;
      long count = countsOn ? resume.count() : 0;
      // Counting on from before a renumbering mixes two numberings in one attempt.
      mayStop |= countsOn && resume.equals(renumberedFrom);
      renumberedFrom = replaysEarlier ? resume : renumberedFrom;
      if (!countsOn && skipped > 0 && !replaysEarlier) {
        skipped = 0;
      }
      if (!countsOn) {
        mark(sent, transaction, 0, 0, new Sent(null, null, t, skipped, 0));
      }
      for (int i = skipped; i < transaction.rows().size(); i++) {
        Row row = transaction.rows().get(i);
        KafkaPartition partition =
            partition(row.partition() < 0 ? 3 + random.nextInt(3) : row.partition());
        DebeziumEvent.Place place =
            new DebeziumEvent.Place(
                transaction.xid(), t == 0 ? 0 : history.get(t - 1).endLsn(), row.lsn(), ++count);
        long at = tick();
        sent.add(
            new Sent(
                partition,
                offset ->
                    new DebeziumEvent(
                        partition,
                        offset,
                        at,
                        place,
                        row.op(),
                        1,
                        row.partition() >= 0,
                        null,
                        new io.lockstep.protocol.Row(new String[] {row.payload()}),
                        100),
                t,
                i + 1,
                count));
      }
      mark(sent, transaction, transaction.endLsn(), count, new Sent(null, null, t + 1, 0, 0));
    }
    return sent;
  }

  /** A restart from a key change's first half skips its second. */
  private int skip(Transaction transaction, int rows) {
    boolean splits = rows > 0 && transaction.rows().get(rows - 1).op() == RecordType.OLD_KEY;
    mayStop |= splits;
    return splits ? rows + 1 : rows;
  }

  private long tick() {
    millis += random.nextInt(2);
    return millis;
  }

  private void mark(
      List<Sent> sent, Transaction transaction, long endLsn, long count, Sent resume) {
    long at = tick();
    sent.add(
        new Sent(
            MARKERS,
            offset ->
                new TransactionMarker(MARKERS, offset, at, transaction.xid(), endLsn, count, 0),
            resume.transaction(),
            resume.rows(),
            0));
  }

  private Sent crash(List<Sent> sent, Sent earlier) {
    int acknowledged = random.nextInt(sent.size() + 1);
    int end = Math.min(sent.size(), acknowledged + random.nextInt(20));
    Set<KafkaPartition> failed = new HashSet<>();
    for (int i = 0; i < end; i++) {
      if (i >= acknowledged && random.nextInt(6) == 0) {
        failed.add(sent.get(i).partition());
      }
      if (!failed.contains(sent.get(i).partition())) {
        append(sent.get(i));
      }
    }
    // So does a renumbering whose BEGIN is lost.
    mayStop |= acknowledged < 3 && earlier != null && earlier.equals(renumberedFrom);
    int stored = acknowledged - 1 - random.nextInt(8);
    Sent resume = stored < 0 ? earlier : sent.get(stored);
    // Stored after one row of a COPY, the connector loses the others without a trace.
    return resume != null && isAfterFirstOfCopy(resume) ? earlier : resume;
  }

  private boolean isAfterFirstOfCopy(Sent resume) {
    if (resume.rows() == 0) {
      return false;
    }
    List<Row> rows = history.get(resume.transaction()).rows();
    Row last = rows.get(resume.rows() - 1);
    return last.op() == RecordType.INSERT
        && rows.stream().filter(row -> row.lsn() == last.lsn()).count() > 1
        && rows.subList(0, resume.rows()).stream().filter(row -> row.lsn() == last.lsn()).count()
            == 1;
  }

  private void append(Sent sent) {
    List<Object> log = topics.get(sent.partition());
    log.add(sent.atOffset().apply(log.size()));
  }
}
