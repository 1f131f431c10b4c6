package io.lockstep.cli.check;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.lockstep.embedded.Disk;
import java.nio.file.Path;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class PlatformTest {
  @ParameterizedTest
  @CsvSource({
    "3.8.1,true",
    "2.13.0,true",
    "7.8.2-ccs,true",
    "3.9.0,false",
    "4.4.0,false",
    "7.9.1-ce,false",
    "8.0.0-0-ccs,false",
    "unknown,false"
  })
  void aWorkerThatIsTooOldIsNamed(String version, boolean old) {
    assertThat(PlatformFindings.ofWorker(version).isPresent()).isEqualTo(old);
  }

  @ParameterizedTest
  @CsvSource(
      delimiter = '|',
      textBlock =
          """
   security.protocl=SSL|The nearest is security.protocol
   security.protocol=TLS|Invalid value TLS
   sasl.jaas.config=x required;|without security.protocol
   security.protocol=SASL_PLAINTEXT~sasl.mechanism=PLAIN~sasl.jaas.config=x required|not terminated by semi-colon
   security.protocol=SSL~ssl.truststore.location=/no/such.jks|/no/such.jks
   ssl.truststore.location=C:\\users\\me|backslash
   "password"=hush|not KEY=VALUE
   """)
  void whatIsWrongInAClientsFileIsNamed(String lines, String cause, @TempDir Path folder) {
    Path file =
        Disk.write(folder.resolve("client.properties"), "\uFEFF" + lines.replace("~", "\r\n"));
    assertThatThrownBy(() -> KafkaClient.open(KafkaClient.settings("127.0.0.1:1", file)))
        .hasMessageContainingAll(cause, "--kafka-config")
        .hasMessageNotContaining("hush");
  }
}
