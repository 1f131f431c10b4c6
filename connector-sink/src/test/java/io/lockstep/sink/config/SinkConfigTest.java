package io.lockstep.sink.config;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.lockstep.protocol.QualifiedName;
import java.util.HashMap;
import java.util.Map;
import java.util.Set;
import java.util.regex.Pattern;
import org.junit.jupiter.api.Test;

class SinkConfigTest {
  private static SinkConfig with(String key, String value) {
    Map<String, String> settings =
        new HashMap<>(Map.of(SinkConfigDef.URL, "jdbc:postgresql://host/db"));
    settings.put(key, value);
    return SinkConfig.of(settings);
  }

  @Test
  void aUrlMayCarryItsCredentialsAndNeverShowsThem() {
    SinkConfig config =
        with(
            SinkConfigDef.URL,
            "postgres://me:p%40ss+word@host:6543/db?sslmode=require&sslpassword=hush");
    assertThat(config.url().jdbc())
        .isEqualTo("jdbc:postgresql://host:6543/db?sslmode=require&sslpassword=hush");
    assertThat(config.user()).isEqualTo("me");
    assertThat(config.password().value()).isEqualTo("p@ss+word");
    assertThat(config.toString()).doesNotContain("word@", "ss+word", "hush");
    assertThatThrownBy(() -> with(SinkConfigDef.URL, "mysql://me:hush@host/db"))
        .hasMessageNotContaining("hush");
  }

  @Test
  void aPasswordKeepsItsSpaces() {
    assertThat(with(SinkConfigDef.PASSWORD, " a b ").password().value()).isEqualTo(" a b ");
  }

  @Test
  void mapsTakeSpacesQuotesAndATrailingComma() {
    TableRouter router =
        with(SinkConfigDef.TABLE_MAP, " a.b = c.d ,\"x.y\".\"Say \"\"hi\"\", ok\":Z.z, ").router();
    assertThat(router.target(new QualifiedName("a", "b"))).isEqualTo(new QualifiedName("c", "d"));
    assertThat(router.target(new QualifiedName("x.y", "Say \"hi\", ok")))
        .isEqualTo(new QualifiedName("Z", "z"));
    assertThat(router.target(new QualifiedName("a", "B"))).isEqualTo(new QualifiedName("a", "B"));
    assertThatThrownBy(() -> with(SinkConfigDef.SCHEMA_MAP, "a=b,a=c"))
        .hasMessageContaining("mapped twice");
  }

  @Test
  void aListKeepsTheCommasOfItsPatterns() {
    assertThat(with(SinkConfigDef.TABLE_EXCLUDE, "a\\.t\\d{1,2} , b\\.x\\,y,").router().excluded())
        .extracting(Pattern::pattern)
        .containsExactly("a\\.t\\d{1,2}", "b\\.x\\,y");
  }

  @Test
  void skipsAreLsns() {
    assertThat(with(SinkConfigDef.SKIP, "0/1a, 16/B374D848").skipped())
        .containsExactlyInAnyOrder(0x1AL, 0x16B374D848L);
    assertThatThrownBy(() -> with(SinkConfigDef.SKIP, "753")).hasMessageContaining("not an LSN");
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
                new QualifiedName("public", "t"),
                Set.of("a", "b"),
                new QualifiedName("Odd.s", "t"),
                Set.of("c,d")));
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
