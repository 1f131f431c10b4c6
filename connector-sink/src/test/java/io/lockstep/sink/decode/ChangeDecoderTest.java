package io.lockstep.sink.decode;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.lockstep.protocol.Column;
import io.lockstep.protocol.CommitUnit;
import io.lockstep.protocol.KafkaPartition;
import io.lockstep.protocol.QualifiedName;
import io.lockstep.protocol.RecordType;
import io.lockstep.protocol.Row;
import io.lockstep.protocol.RowEvent;
import io.lockstep.protocol.Stamp;
import io.lockstep.protocol.StreamPosition;
import io.lockstep.protocol.TableSchema;
import io.lockstep.scheduler.batch.RowChange;
import io.lockstep.scheduler.regroup.BrokenStreamException;
import io.lockstep.scheduler.regroup.Payload;
import io.lockstep.scheduler.regroup.StampedRecord;
import io.lockstep.sink.config.SinkConfig;
import java.util.List;
import java.util.Map;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;

class ChangeDecoderTest {
  private static final Column.Type TEXT =
      new Column.Type(new QualifiedName("pg_catalog", "text"), -1);
  private static final long KEYED = 1;
  private static final long KEYLESS = 3;
  private static final long EXCLUDED = 5;
  private static final Map<Long, TableSchema> SCHEMAS =
      Map.of(
          KEYED,
          schema("keyed", TableSchema.Identity.KEY),
          KEYLESS,
          schema("keyless", TableSchema.Identity.FULL),
          EXCLUDED,
          schema("excluded", TableSchema.Identity.KEY));
  private static final CommitUnit TRANSACTION = unit(CommitUnit.Kind.TRANSACTION);

  private final ChangeDecoder decoder =
      new ChangeDecoder(
          SinkConfig.of(
              Map.of(
                  "connection.url", "postgresql://h/d", "table.exclude.list", "public.excluded")),
          "s",
          SCHEMAS::get);

  private static TableSchema schema(String table, TableSchema.Identity identity) {
    return new TableSchema(
        new QualifiedName("public", table),
        Stream.of("id", "v")
            .map(
                name ->
                    new Column(
                        name,
                        name,
                        TEXT,
                        TEXT,
                        name.equals("id") || identity == TableSchema.Identity.FULL,
                        false,
                        false,
                        null))
            .toList(),
        identity,
        List.of(),
        false,
        List.of(),
        List.of());
  }

  private static CommitUnit unit(CommitUnit.Kind kind) {
    return new CommitUnit(1, 1, kind, StreamPosition.ZERO, StreamPosition.at(2), 7, 0);
  }

  private static Row row(String... values) {
    return new Row(values);
  }

  private static RowEvent event(RecordType op, long schemaId, Row before, Row after) {
    return new RowEvent(op, schemaId, before, after, "");
  }

  private static Payload record(RecordType op, long schemaId, String envelope) {
    return new StampedRecord(
        new KafkaPartition("topic", 2),
        9,
        0,
        new Stamp(TRANSACTION, 0, false, op, schemaId, List.of()),
        envelope.replace('\'', '"'),
        0);
  }

  private List<String> decode(Payload... payloads) {
    return decoder.decode(List.of(payloads)).stream()
        .map(
            change ->
                change.kind()
                    + " "
                    + change.table().name().name()
                    + (change instanceof RowChange row
                        ? " "
                            + (row.before() == null ? "" : row.before().values())
                            + ">"
                            + (row.after() == null ? "" : row.after().values())
                        : ""))
        .toList();
  }

  @Test
  void aPayloadMayCarryAnyNumberOfRowsOfSeveralTables() {
    assertThat(decode(new Payload.Rows(TRANSACTION, List.of()), record(RecordType.NOTE, 0, "")))
        .isEmpty();
    assertThat(
            decode(
                new Payload.Rows(
                    TRANSACTION,
                    List.of(
                        event(RecordType.INSERT, KEYED, null, row("1", "a")),
                        event(RecordType.INSERT, EXCLUDED, null, row("2", "b")),
                        event(RecordType.DELETE, KEYLESS, row("3", "c"), null),
                        event(RecordType.UPDATE, KEYED, null, row("1", "d"))))))
        .containsExactly(
            "DESCRIBE keyed",
            "INSERT keyed >[1, a]",
            "DESCRIBE keyless",
            "DELETE keyless [3, c]>",
            "UPDATE keyed [1, d]>[1, d]");
  }

  @Test
  void theHalvesOfAKeyChangeBecomeOneUpdate() {
    assertThat(
            decode(
                record(RecordType.OLD_KEY, KEYED, "{'before':{'id':'1','v':null},'after':null}"),
                record(RecordType.NEW_KEY, KEYED, "{'before':null,'after':{'id':'2','v':'a'}}")))
        .containsExactly("DESCRIBE keyed", "UPDATE keyed [1, null]>[2, a]");
  }

  @Test
  void aKeylessUpdateTakesItsUnchangedValuesFromTheOldRow() {
    assertThat(
            decode(
                new Payload.Rows(
                    TRANSACTION,
                    List.of(
                        event(
                            RecordType.UPDATE,
                            KEYLESS,
                            row("1", "large"),
                            new Row(new String[] {"2", "placeholder"}, List.of(1)))))))
        .endsWith("UPDATE keyless [1, large]>[2, large]");
  }

  @Test
  void truncatesOfOneStatementStayTogether() {
    assertThat(
            decode(
                record(RecordType.TRUNCATE, KEYED, ""), record(RecordType.TRUNCATE, KEYLESS, "")))
        .containsExactly(
            "DESCRIBE keyed", "DESCRIBE keyless", "TRUNCATE keyed", "TRUNCATE keyless");
  }

  @Test
  void aTableThatAReloadLoadsWithoutDescribingItIsDetached() {
    CommitUnit reload = unit(CommitUnit.Kind.RELOAD);
    assertThat(
            decode(
                new Payload.TableMarker(reload, RecordType.DESCRIBE, KEYED),
                new Payload.TableMarker(reload, RecordType.LOAD, KEYED),
                new Payload.TableMarker(reload, RecordType.LOAD, KEYLESS)))
        .containsExactly("LOAD keyed", "DETACH keyless");
  }

  @Test
  void aRecordThatLacksItsRowIsNamed() {
    assertThatThrownBy(
            () ->
                decode(
                    record(
                        RecordType.UPDATE,
                        KEYLESS,
                        "{'before':null,'after':{'id':'1','v':'secret'}}")))
        .isInstanceOf(BrokenStreamException.class)
        .hasMessageContainingAll("offset 9 of topic-2", "no field 'before'")
        .hasMessageNotContaining("secret");
  }
}
