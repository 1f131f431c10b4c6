package io.lockstep.it;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;

import io.lockstep.embedded.Disk;
import io.lockstep.embedded.Installation;
import io.lockstep.protocol.ControlMessageCodec;
import io.lockstep.rig.Cluster;
import io.lockstep.rig.Script;
import io.lockstep.rig.TestStream;
import io.lockstep.rig.Topics;
import java.nio.file.Path;
import java.util.List;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/**
 * What an earlier release stored opens whole. {@code resources/formats/N} has a target's rows in
 * version N of the schema {@code lockstep}, part-way through a stream. {@code formats/1} has that
 * stream's records too.
 */
class StoredFormatsIT {
  private static final List<Long> SCRIPT_DIGESTS =
      List.of(
          0xa841bbf05d2efc8dL,
          0xd68fa3b2b6979e08L,
          0x12c06353a648e14eL,
          0x44977028e2f330a2L,
          0xad1159453a5d4274L);

  private static Path sample(String file) {
    return Installation.resolve("integration-tests/src/test/resources/formats/" + file);
  }

  @ParameterizedTest
  @ValueSource(ints = {1, 2, 3, 4, 5})
  void aSinkGoesOnFromVersion(int version) throws Exception {
    String stream = "stored" + version;
    try (TestStream link = Cluster.shared().link();
        Topics topics = new Topics(Cluster.shared())) {
      link.target.execute("CREATE SCHEMA lockstep");
      for (int step = 1; step <= version; step++) {
        String script =
            Disk.read(
                Installation.resolve(
                    "postgres/src/main/resources/io/lockstep/postgres/state/schema-"
                        + step
                        + ".sql"));
        assertThat(ControlMessageCodec.digest(script))
            .as("A released script never changes. Add another.")
            .isEqualTo(SCRIPT_DIGESTS.get(step - 1));
        Script.run(link.target, script);
      }
      Script.run(link.target, Disk.read(sample(version + "/target.sql")).replace("stored", stream));
      for (String line :
          Disk.read(sample("1/records.tsv")).replace("stored", stream).lines().toList()) {
        String[] fields = line.split("\t", -1);
        ProducerRecord<byte[], byte[]> record =
            new ProducerRecord<>(
                fields[0], 0, null, fields[2].isEmpty() ? null : fields[2].getBytes(UTF_8));
        record.headers().add("lockstep", fields[1].getBytes(UTF_8));
        topics.write(record);
      }
      link.connect.deploy(link.withSink("topics.regex", stream + "\\..*").apply);
      link.awaitHealthy(
          () ->
              link.target
                  .query("SELECT t::text FROM t ORDER BY id")
                  .equals(List.of("(2,loaded,7)", "(3,after,8)")));
      assertThat(link.target.query("SELECT line FROM log ORDER BY 1"))
          .containsExactly("after", "before");
    }
  }
}
