package io.lockstep.sink.config;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.lockstep.protocol.Name;
import java.util.HashMap;
import java.util.Map;
import java.util.Set;
import java.util.regex.Pattern;
import org.junit.jupiter.api.Test;

class SinkConfigTest {
  private static SinkConfig with(String key, String value) {
    Map<String, String> settings = new HashMap<>(Map.of(Settings.URL, "jdbc:postgresql://host/db"));
    settings.put(key, value);
    return SinkConfig.of(settings);
  }

  @Test
  void aUrlMayCarryItsCredentialsAndNeverShowsThem() {
    SinkConfig config =
        with(
            Settings.URL,
            "postgres://me:p%40ss+word@host:6543/db?sslmode=require&sslpassword=hush");
    assertThat(config.url().jdbc())
        .isEqualTo("jdbc:postgresql://host:6543/db?sslmode=require&sslpassword=hush");
    assertThat(config.user()).isEqualTo("me");
    assertThat(config.password().value()).isEqualTo("p@ss+word");
    assertThat(config.toString()).doesNotContain("word@", "ss+word", "hush");
    assertThatThrownBy(() -> with(Settings.URL, "mysql://me:hush@host/db"))
        .hasMessageNotContaining("hush");
  }

  @Test
  void aPasswordKeepsItsSpaces() {
    assertThat(with(Settings.PASSWORD, " a b ").password().value()).isEqualTo(" a b ");
  }

  @Test
  void mapsTakeSpacesQuotesAndATrailingComma() {
    Routes routes =
        with(Settings.TABLE_MAP, " a.b = c.d ,\"x.y\".\"Say \"\"hi\"\", ok\":Z.z, ").routes();
    assertThat(routes.target(new Name("a", "b"))).isEqualTo(new Name("c", "d"));
    assertThat(routes.target(new Name("x.y", "Say \"hi\", ok"))).isEqualTo(new Name("Z", "z"));
    assertThat(routes.target(new Name("a", "B"))).isEqualTo(new Name("a", "B"));
    assertThatThrownBy(() -> with(Settings.SCHEMA_MAP, "a=b,a=c"))
        .hasMessageContaining("mapped twice");
  }

  @Test
  void aListKeepsTheCommasOfItsPatterns() {
    assertThat(with(Settings.TABLE_EXCLUDE, "a\\.t\\d{1,2} , b\\.x\\,y,").routes().excluded())
        .extracting(Pattern::pattern)
        .containsExactly("a\\.t\\d{1,2}", "b\\.x\\,y");
  }

  @Test
  void skipsAreLsns() {
    assertThat(with(Settings.SKIP, "0/1a, 16/B374D848").skipped())
        .containsExactlyInAnyOrder(0x1AL, 0x16B374D848L);
    assertThatThrownBy(() -> with(Settings.SKIP, "753")).hasMessageContaining("not an LSN");
  }

  @Test
  void additiveColumnsAreReadAsSqlNames() {
    assertThat(
            SinkConfig.of(
                    Map.of(
                        "connection.url",
                        "postgresql://h/d",
                        "additive.columns",
                        " public.t.a, public.t.b ,\n\"Odd.s\".t.\"c,d\","))
                .additive())
        .isEqualTo(
            Map.of(
                new Name("public", "t"), Set.of("a", "b"), new Name("Odd.s", "t"), Set.of("c,d")));
  }

  @Test
  void aSinkWithTransformsNeverSpeculates() {
    assertThat(SinkConfig.of(Map.of("connection.url", "postgresql://h/d")).streamingWorkers())
        .isEqualTo(2);
    assertThat(
            SinkConfig.of(Map.of("connection.url", "postgresql://h/d", "transforms", "mask"))
                .streamingWorkers())
        .isZero();
  }
}
