package io.lockstep.sink.debezium;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;

import java.util.List;
import java.util.Random;
import java.util.function.LongSupplier;
import org.junit.jupiter.api.Test;

class PayloadReaderTest {
  private static final String ENVELOPE =
      """
      {"schema":{"type":"struct","fields":[]},"payload":{"before":null,"after":{"source":{"lsn":1},"n":%d},"source":{"version":"3.7.1.Final",\
      "name":"db%d","ts_ms":%d,"snapshot":"false","sequence":"[%s,\\"%d\\"]","schema":"s","table":"%s","txId":%s,"lsn":%d,"origin_lsn":%d},\
      "transaction":%s,"op":"%s","ts_ms":%d}}""";

  @Test
  void aRememberedEnvelopeReadsAsOneThatIsParsedWhole() {
    Random random = new Random(1);
    PayloadReader remembering = new PayloadReader();
    for (int i = 0; i < 5_000; i++) {
      // Long runs of one form, and then all forms mixed.
      Random form = new Random(i < 4_000 ? i / 20 * 7919L : random.nextLong());
      LongSupplier number = () -> random.nextLong() >>> (1 + random.nextInt(63));
      String json =
          ENVELOPE.formatted(
              i,
              form.nextInt(3),
              number.getAsLong(),
              form.nextInt(5) == 0 ? "null" : "\\\"" + number.getAsLong() + "\\\"",
              number.getAsLong(),
              List.of("t1", "t2", "é\\\",\\\"lsn\\\":7", "é\\\",\\\"lsn\\\":8")
                  .get(form.nextInt(4)),
              form.nextInt(5) == 0 ? "null" : number.getAsLong(),
              number.getAsLong(),
              number.getAsLong(),
              form.nextInt(5) == 0
                  ? "null"
                  : "{\"id\":\"7:" + i + "\",\"total_order\":" + number.getAsLong() + "}",
              form.nextBoolean() ? "c" : "u",
              i);
      Object whole = PayloadReader.get(PayloadReader.parse(json), "payload");
      PayloadReader.Document document = remembering.open(json.getBytes(UTF_8));
      assertThat(document.metadata()).as(json).isNotNull().isEqualTo(EnvelopeMetadata.of(whole));
      assertThat(PayloadReader.get(document.payload(), "after"))
          .isEqualTo(PayloadReader.get(whole, "after"));
    }
  }
}
