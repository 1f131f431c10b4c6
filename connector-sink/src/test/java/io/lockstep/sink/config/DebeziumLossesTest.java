package io.lockstep.sink.config;

import static org.assertj.core.api.Assertions.assertThat;

import io.lockstep.protocol.Column;
import io.lockstep.protocol.QualifiedName;
import java.util.Map;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class DebeziumLossesTest {
  private static DebeziumLosses told(String setting, String value) {
    return new DebeziumLosses(
        SinkConfig.of(
                Map.of(
                    "connection.url",
                    "postgresql://h/d",
                    "value.converter",
                    "ByteArrayConverter",
                    "debezium." + setting,
                    value))
            .debezium());
  }

  private static Column.Type type(String name) {
    return new Column.Type(new QualifiedName("pg_catalog", name), -1);
  }

  @ParameterizedTest
  @CsvSource({
    "numeric, false, decimal.handling.mode, string",
    "interval, false, interval.handling.mode, string",
    "text, true, value.converter.replace.null.with.default, false"
  })
  void aLossNamesTheSettingThatMendsIt(
      String type, boolean mayDefault, String setting, String value) {
    assertThat(
            told("skipped.operations", "none").ofColumn("c", type(type), mayDefault).orElseThrow())
        .contains("\"c\"", setting + "=" + value);
    assertThat(told(setting, value).ofColumn("c", type(type), mayDefault)).isEmpty();
  }

  @Test
  void whatNoSettingMendsMustBeAccepted() {
    assertThat(told("skipped.operations", "none").ofColumn("c", type("_int4"), false)).isPresent();
    assertThat(told("losses", "accept").ofColumn("c", type("_int4"), false)).isEmpty();
  }

  @Test
  void truncatesAreLostByDefault() {
    assertThat(told("decimal.handling.mode", "string").ofStream()).isPresent();
    assertThat(told("skipped.operations", "none").ofStream()).isEmpty();
  }
}
