package io.lockstep.rig;

import static java.nio.charset.StandardCharsets.UTF_8;
import static java.util.stream.Collectors.joining;
import static org.assertj.core.api.Assertions.assertThat;

import io.lockstep.embedded.ConnectorSpec;
import java.sql.SQLException;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Comparator;
import java.util.HexFormat;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import java.util.function.UnaryOperator;
import java.util.regex.Pattern;
import java.util.stream.Stream;
import org.apache.kafka.clients.consumer.ConsumerRecord;
import org.apache.kafka.connect.data.SchemaAndValue;
import org.apache.kafka.connect.json.JsonConverter;
import org.apache.kafka.connect.storage.Converter;

/**
 * Stock Debezium and our source in its format, on one database and with the same settings. They
 * have one prefix, since keys have it in their schemas' names, so a last transform moves Debezium's
 * records to other topics.
 */
public final class SideBySide implements AutoCloseable {
  public static final String JSON = "org.apache.kafka.connect.json.JsonConverter";

  /** Settings that differ from Debezium's defaults, in two sets. */
  public static final Map<String, Map<String, String>> MODES =
      new TreeMap<>(
          Map.of(
              "default", Map.of(),
              "strings",
                  Map.of(
                      "decimal.handling.mode",
                      "string",
                      "time.precision.mode",
                      "isostring",
                      "binary.handling.mode",
                      "hex",
                      "interval.handling.mode",
                      "string",
                      "hstore.handling.mode",
                      "map",
                      "include.unknown.datatypes",
                      "true",
                      "skipped.operations",
                      "none",
                      "provide.transaction.metadata",
                      "true"),
              "lossy",
                  Map.of(
                      "decimal.handling.mode",
                      "double",
                      "time.precision.mode",
                      "connect",
                      "binary.handling.mode",
                      "base64",
                      "column.propagate.source.type",
                      ".*",
                      "skipped.operations",
                      "d",
                      "skip.messages.without.change",
                      "true",
                      "extended.headers.enabled",
                      "false",
                      "unavailable.value.placeholder",
                      "unknown")));

  private static final String STOCK = "stock-";
  private static final String LAST = "zzz_last";

  /**
   * The times of processing, the positions that depend on where a slot began, and the hashes of
   * objects that Debezium prints.
   */
  private static final Pattern VARYING =
      Pattern.compile(
          "(?<=\"op\":\".\",)\"ts_ms\":\\d+(,\"ts_us\":\\d+,\"ts_ns\":\\d+)?|(?<=\"sequence\":\"\\[)[^,]*|(?<=runId=)[\\w-]+|(?<=;@)\\p{XDigit}+|\"data_collections\":\\[[^]]*MessageId@[^]]*");

  private static final Pattern VARYING_IN_SNAPSHOT =
      Pattern.compile("\"(ts_.s|txId|lsn)\":(\\d+|null)|\"sequence\":\"(?:[^\"\\\\]|\\\\.)*+\"");

  public final TestStream link;
  public final Topics topics;
  private final Map<String, String> settings = new LinkedHashMap<>();
  private ConnectorSpec stock;
  private Converter avro;
  private int marks;

  public SideBySide(Map<String, String> given) throws SQLException {
    link = Cluster.shared().link();
    topics = new Topics(Cluster.shared());
    if (!SchemaRegistry.IS_ASKED_FOR) {
      settings.putAll(Map.of("key.converter", JSON, "value.converter", JSON));
    }
    settings.putAll(
        Map.of(
            "header.converter",
            "org.apache.kafka.connect.storage.SimpleHeaderConverter",
            "plugin.name",
            "pgoutput",
            "poll.interval.ms",
            "50",
            "message.prefix.exclude.list",
            "lockstep\\..*"));
    settings.putAll(given);
  }

  /** Starts both, and our sink, and waits for their snapshots. */
  public SideBySide start() throws Exception {
    link.onBoth("CREATE TABLE public." + LAST + " (id int PRIMARY KEY)");
    link.source.execute("INSERT INTO public." + LAST + " VALUES (0)");
    settings.forEach(link::withSource);
    String transforms = link.capture.get("transforms");
    stock =
        link.capture
            .named(link.name + "-stock")
            .with("connector.class", "io.debezium.connector.postgresql.PostgresConnector")
            .with("topic.format", null)
            .with("slot.name", "stock_" + link.name)
            .with("publication.name", "stock")
            .with("custom.metric.tags", "side=stock")
            .with("errors.max.retries", "0")
            .with("transforms", transforms.isEmpty() ? "aside" : transforms + ",aside")
            .with("transforms.aside.type", "org.apache.kafka.connect.transforms.RegexRouter")
            .with("transforms.aside.regex", "(.*)")
            .with("transforms.aside.replacement", STOCK + "$1");
    avro = SchemaRegistry.IS_ASKED_FOR ? SchemaRegistry.reader(link.capture) : null;
    link.withSource("topic.format", "debezium").start();
    link.connect.deploy(stock);
    awaitLastRow();
    return this;
  }

  /** Why Debezium has failed, or nothing. */
  public String stockFailure() {
    return link.connect.status(stock.name()).error();
  }

  private void awaitLastRow() {
    marks++;
    link.awaitHealthy(
        () ->
            topics.count(link.name + ".public." + LAST) >= marks
                && (topics.count(STOCK + link.name + ".public." + LAST) >= marks
                    || !stockFailure().isEmpty()));
  }

  /** Waits until both have read all that is committed, or Debezium has failed. */
  public void catchUp() throws SQLException {
    link.source.execute("INSERT INTO public." + LAST + " VALUES (" + marks + ")");
    awaitLastRow();
    link.catchUp();
  }

  /**
   * Asserts that each partition has the same records in the same order, once {@code simplify} has
   * been through them.
   */
  public void assertSame(UnaryOperator<List<String>> simplify) {
    link.await()
        .atMost(Duration.ofSeconds(15))
        .untilAsserted(
            () -> {
              assertThat(stockFailure()).isEmpty();
              List<String> theirs = simplify.apply(records(STOCK));
              List<String> ours = simplify.apply(records(""));
              assertThat(theirs).isNotEmpty();
              for (int i = 0; i < Math.max(theirs.size(), ours.size()); i++) {
                String expected = i < theirs.size() ? theirs.get(i) : "";
                String actual = i < ours.size() ? ours.get(i) : "";
                int at = Arrays.mismatch(expected.toCharArray(), actual.toCharArray());
                if (at >= 0) {
                  throw new AssertionError(
                      "Record %s of %s and %s differs.%nDebezium: %s%nLockstep: %s%n"
                          .formatted(
                              i,
                              theirs.size(),
                              ours.size(),
                              around(expected, at),
                              around(actual, at)));
                }
              }
            });
  }

  private static String around(String record, int at) {
    return record.substring(0, Math.min(record.length(), 40))
        + " ... "
        + record.substring(Math.max(0, at - 120), Math.min(record.length(), at + 120));
  }

  public List<String> ours() throws Exception {
    return records("");
  }

  /**
   * One side's records by topic and partition. Those with no key go to any partition, and so are
   * sorted, as are those whose key has an LSN.
   */
  private List<String> records(String side) throws Exception {
    List<String> all = new ArrayList<>();
    for (String topic : topics.names(side + link.name + ".")) {
      String name = topic.substring((side + link.name).length());
      List<String> unordered = new ArrayList<>();
      List<ConsumerRecord<byte[], byte[]>> records =
          name.startsWith(".lockstep")
              ? List.of()
              : topics.read(topic).stream()
                  .sorted(Comparator.comparing(ConsumerRecord::partition))
                  .toList();
      for (ConsumerRecord<byte[], byte[]> record : records) {
        boolean ordered = record.key() != null && !name.equals(".transaction");
        (ordered ? all : unordered)
            .add(name + (ordered ? " " + record.partition() : "") + " " + describe(record));
      }
      // Debezium also writes the bounds of Lockstep's own transactions, which have no events.
      List<String> empty =
          unordered.stream()
              .filter(record -> record.contains("\"event_count\":0"))
              .map(record -> record.replaceFirst("(?s).*(\"id\":\"\\d+:).*", "$1"))
              .toList();
      unordered.stream()
          .filter(record -> empty.stream().noneMatch(record::contains))
          .sorted()
          .forEach(all::add);
    }
    return all;
  }

  private String describe(ConsumerRecord<byte[], byte[]> record) {
    String text =
        text(record.topic(), record.key())
            + " "
            + text(record.topic(), record.value())
            + Stream.of(record.headers().toArray())
                .map(
                    header ->
                        " "
                            + header.key()
                            + "="
                            + (header.value() == null ? null : new String(header.value(), UTF_8)))
                .collect(joining());
    return VARYING
        .matcher(
            text.matches("(?s).*\"(_*op\":\"r|txId\":null).*")
                ? VARYING_IN_SNAPSHOT.matcher(text).replaceAll("")
                : text)
        .replaceAll("");
  }

  private String text(String topic, byte[] bytes) {
    if (bytes == null || avro == null) {
      return bytes == null ? "null" : new String(bytes, UTF_8);
    }
    try (JsonConverter json = new JsonConverter()) {
      json.configure(Map.of("replace.null.with.default", false), false);
      SchemaAndValue data = avro.toConnectData(topic, bytes);
      return HexFormat.of().formatHex(bytes, 0, 9)
          + new String(json.fromConnectData(topic, data.schema(), data.value()), UTF_8);
    }
  }

  @Override
  public void close() throws SQLException {
    topics.close();
    link.close();
    link.withSource("slot.name", "stock_" + link.name).close();
  }
}
