package io.lockstep.sink.decode;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.lockstep.protocol.ApplyProgress;
import io.lockstep.protocol.Column;
import io.lockstep.protocol.CommitUnit;
import io.lockstep.protocol.KafkaPartition;
import io.lockstep.protocol.QualifiedName;
import io.lockstep.protocol.RecordType;
import io.lockstep.protocol.Row;
import io.lockstep.protocol.RowEvent;
import io.lockstep.protocol.Stamp;
import io.lockstep.protocol.Stamper;
import io.lockstep.protocol.StreamPosition;
import io.lockstep.protocol.TableSchema;
import io.lockstep.protocol.packed.PackedTransaction;
import io.lockstep.protocol.packed.Packer;
import io.lockstep.protocol.packed.StageMessage;
import io.lockstep.scheduler.batch.RowChange;
import io.lockstep.scheduler.regroup.BrokenStreamException;
import io.lockstep.scheduler.regroup.Chunk;
import io.lockstep.scheduler.regroup.Payload;
import io.lockstep.scheduler.regroup.StampedRecord;
import io.lockstep.sink.config.SinkConfig;
import java.util.ArrayList;
import java.util.Collections;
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

  private final List<String> units = new ArrayList<>();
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

  /**
   * Transactions that commit at 10, 20 and 30 in one record, for a sink that is at a position. Each
   * inserts a row of so many columns.
   */
  private List<String> decodePacked(long position, int... columns) {
    List<StampedRecord> records = new ArrayList<>();
    Packer<byte[]> packer =
        new Packer<>(
            new Stamper<>(
                1,
                2,
                StreamPosition.at(1),
                (stamp, value) ->
                    records.add(
                        new StampedRecord(new KafkaPartition("topic", 2), 9, 0, stamp, value, 0))),
            "s",
            1_000,
            value -> value);
    for (int i = 1; i <= columns.length; i++) {
      packer.beginTransaction(new PackedTransaction(10L * i, 100 + i, 0));
      packer.pack(
          event(
              RecordType.INSERT,
              KEYED,
              null,
              row(Collections.nCopies(columns[i - 1], "v" + i).toArray(String[]::new))));
      packer.end();
    }
    packer.flush();
    decoder.decode(
        new Chunk(
            records.get(0).stamp().unit(),
            new ApplyProgress(1, 1, StreamPosition.at(position), false),
            records,
            0,
            0,
            true,
            true),
        chunk ->
            units.add(
                chunk.from().position().lsn()
                    + " to "
                    + chunk.unit().to().lsn()
                    + ", xid "
                    + chunk.unit().xid()
                    + ": "
                    + ((RowChange) chunk.changes().get(chunk.changes().size() - 1))
                        .newRow()
                        .get(0)));
    return units;
  }

  @Test
  void eachTransactionOfAPackedRecordIsAUnit() {
    assertThat(decodePacked(1, 2, 2, 2))
        .containsExactly("1 to 11, xid 101: v1", "11 to 21, xid 102: v2", "21 to 31, xid 103: v3");
  }

  @Test
  void packedTransactionsThatTheSinkHasAreLeftOut() {
    assertThat(decodePacked(21, 2, 2, 2)).containsExactly("21 to 31, xid 103: v3");
  }

  @Test
  void aSinkMayBeBetweenTwoPackedTransactions() {
    assertThat(decodePacked(15, 2, 2, 2))
        .containsExactly("15 to 21, xid 102: v2", "21 to 31, xid 103: v3");
  }

  @Test
  void packedTransactionsBeforeABadRowAreDecoded() {
    assertThatThrownBy(() -> decodePacked(1, 2, 3, 2))
        .isInstanceOf(BrokenStreamException.class)
        .hasMessageContainingAll("offset 9 of topic-2", "its table's columns");
    assertThat(units).containsExactly("1 to 11, xid 101: v1");
  }

  private static Payload staged(StageMessage message) {
    return new StampedRecord(
        new KafkaPartition("control", 0),
        9,
        0,
        new Stamp(TRANSACTION, 0, false, RecordType.STAGE, 0, List.of()),
        message,
        0);
  }

  @Test
  void aReloadThatLacksAPieceLeavesItsSuspendedTableOutUntilTheNextLoad() {
    Payload insert =
        new Payload.Rows(
            TRANSACTION, List.of(event(RecordType.INSERT, KEYED, null, row("1", "a"))));
    CommitUnit reload = unit(CommitUnit.Kind.RELOAD);

    assertThat(
            decode(
                staged(new StageMessage.Piece(5, 1, true, true, "")),
                staged(new StageMessage.End(5, 2, List.of(KEYED), List.of(KEYED))),
                insert))
        .containsExactly("SUSPEND staged");
    assertThat(
            decode(
                new Payload.TableMarker(reload, RecordType.DESCRIBE, KEYED),
                new Payload.TableMarker(reload, RecordType.LOAD, KEYED),
                insert))
        .hasSize(3)
        .startsWith("RESUME staged", "LOAD keyed");
  }

  @Test
  void aReloadFinishesBeforeTheWholeOfATruncate() {
    decode(
        new Payload.TableMarker(TRANSACTION, RecordType.DESCRIBE, KEYLESS),
        staged(new StageMessage.End(5, 0, List.of(KEYED), List.of())));

    assertThat(
            decode(
                new Payload.TableMarker(TRANSACTION, RecordType.TRUNCATE, KEYLESS),
                new Payload.TableMarker(TRANSACTION, RecordType.TRUNCATE, KEYED)))
        .containsExactly("FINISH staged", "DESCRIBE keyed", "TRUNCATE keyless", "TRUNCATE keyed");
  }
}
