package io.lockstep.source.publish;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;

import java.util.Map;
import java.util.stream.IntStream;
import org.apache.kafka.connect.data.Schema;
import org.apache.kafka.connect.json.JsonConverter;
import org.junit.jupiter.api.Test;

class JsonTextTest {
  @Test
  void everyCharacterIsWrittenAsTheConverterWritesIt() {
    try (JsonConverter converter = new JsonConverter()) {
      converter.configure(Map.of("schemas.enable", "false"), false);
      IntStream.concat(
              IntStream.range(1, 0xD800), IntStream.of(0xE000, 0xFFFF, 0x10000, 0x1F600, 0x10FFFF))
          .forEach(
              character -> {
                String text = "a" + Character.toString(character) + "z";
                assertThat(JsonText.quote(text))
                    .isEqualTo(
                        new String(
                            converter.fromConnectData("topic", Schema.STRING_SCHEMA, text), UTF_8));
              });
    }
  }
}
