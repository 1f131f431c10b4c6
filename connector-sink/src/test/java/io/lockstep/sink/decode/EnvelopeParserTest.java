package io.lockstep.sink.decode;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import com.fasterxml.jackson.jr.ob.JSON;
import io.lockstep.protocol.Column;
import io.lockstep.protocol.QualifiedName;
import io.lockstep.protocol.RecordType;
import io.lockstep.protocol.RowEvent;
import io.lockstep.protocol.Stamp;
import io.lockstep.protocol.TableSchema;
import java.io.IOException;
import java.util.List;
import java.util.stream.Stream;
import org.apache.kafka.connect.data.Schema;
import org.apache.kafka.connect.data.SchemaBuilder;
import org.apache.kafka.connect.data.Struct;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

class EnvelopeParserTest {
  private static final Column.Type TEXT =
      new Column.Type(new QualifiedName("pg_catalog", "text"), -1);
  private static final Stamp STAMP = new Stamp(null, 0, true, RecordType.INSERT, 1, List.of());
  private static final FieldIndex FIELDS =
      new FieldIndex(
          new TableSchema(
              new QualifiedName("public", "t"),
              Stream.of("id", "on", "note")
                  .map(name -> new Column(name, name, TEXT, TEXT, false, false, false, null))
                  .toList(),
              TableSchema.Identity.NONE,
              List.of(),
              false,
              List.of(),
              List.of()));

  @ParameterizedTest
  @ValueSource(
      strings = {
        "{'before':null,'after':{'id':-9223372036854775808,'on':true,'note':null},'source':{}}",
        "{'source':{'after':1},'after':{'note':null,'on':true,'added':{'x':[1]},'id':-9223372036854775808},'before':null}",
        "{'schema':{'fields':[{'after':1}]},'payload':{'before':null,'after':{'id':-9223372036854775808,'on':true,'note':null,'added':1}}}"
      })
  void rawTextAndMapsGiveTheSameRow(String sample) throws IOException {
    String json = sample.replace('\'', '"');
    for (Object value : List.of(json, json.getBytes(UTF_8), JSON.std.mapFrom(json))) {
      RowEvent envelope = EnvelopeParser.read(STAMP, value, FIELDS);
      assertThat(envelope.before()).isNull();
      assertThat(envelope.after().values()).containsExactly("-9223372036854775808", "t", null);
    }
  }

  @Test
  void aNullIsNeverADefault() {
    Schema row =
        SchemaBuilder.struct()
            .optional()
            .field("id", Schema.INT32_SCHEMA)
            .field("on", Schema.BOOLEAN_SCHEMA)
            .field("note", SchemaBuilder.string().optional().defaultValue("default"))
            .build();
    Struct value =
        new Struct(SchemaBuilder.struct().field("before", row).field("after", row).build())
            .put("before", new Struct(row).put("id", 1).put("on", false));
    assertThat(EnvelopeParser.read(STAMP, value, FIELDS).before().values())
        .containsExactly("1", "f", null);
  }

  @ParameterizedTest
  @CsvSource(
      delimiter = '|',
      quoteCharacter = '`',
      textBlock =
          """
      {'before':null,'after':{'id':1,'note':'secret'}} | no field 'on'
      {'before':null,'after':{'id':1.5,'on':true,'note':'secret'}} | 'id' is not text
      {'before':null,'after':{'id':1,'on':true,'note':secret | not JSON
      """)
  void aChangedRecordIsRefusedWithoutItsValues(String json, String cause) {
    assertThatThrownBy(() -> EnvelopeParser.read(STAMP, json.replace('\'', '"'), FIELDS))
        .hasMessageContaining(cause)
        .hasMessageNotContaining("secret")
        .hasNoCause();
  }
}
