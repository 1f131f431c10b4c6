package io.lockstep.source.schema;

import static org.assertj.core.api.Assertions.assertThat;

import io.lockstep.protocol.QualifiedName;
import io.lockstep.source.catalog.PublishedTable;
import io.lockstep.source.config.SourceConfig;
import java.sql.SQLException;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import org.junit.jupiter.api.Test;

class CapturedTablesTest {
  private static final SourceConfig CONFIG = new SourceConfig(Map.of("topic.prefix", "app"));

  private final CapturedTables captured = new CapturedTables(CONFIG, "");

  private static PublishedTable table(long oid, String name, String... columns) {
    return new PublishedTable(
        oid,
        new QualifiedName("public", name),
        false,
        new PublishedTable.Storage(oid, 0, false),
        'd',
        PublishedTable.Family.NONE,
        1,
        "",
        "",
        List.of(),
        false,
        false,
        null,
        true,
        Arrays.stream(columns)
            .map(
                column ->
                    new PublishedTable.Attribute(
                        column, false, 25, -1, false, false, true, false, false, 0, 1, List.of(),
                        null, null))
            .toList());
  }

  /** The table's state after a restart. */
  private CapturedTable.State state(long oid) {
    return new CapturedTables(CONFIG, captured.write()).find(oid).orElseThrow().state;
  }

  @Test
  void aTableStreamsThroughANewColumnAndIsSuspendedByARename() {
    captured.admit(table(1, "t", "a"));
    captured.reviewAll(List.of(table(1, "t", "a", "b")));
    assertThat(state(1)).isEqualTo(CapturedTable.State.STREAMING);
    assertThat(captured.tableOf(table(1, "t", "a").relation())).isNotNull();
    captured.reviewAll(List.of(table(1, "t", "a", "c")));
    assertThat(state(1)).isEqualTo(CapturedTable.State.SUSPENDED);
    assertThat(captured.tableOf(table(1, "t", "a").relation())).isNull();
  }

  @Test
  void aRequestLetsChangesGoOnAndNeverEndsASuspension() {
    PublishedTable table = table(1, "t", "a");
    captured.admit(table);
    captured.request(1);
    assertThat(state(1)).isEqualTo(CapturedTable.State.RELOAD_REQUESTED);
    assertThat(captured.tableOf(table.relation())).isEqualTo(table);
    captured.suspend(1, "of a test");
    captured.request(1);
    assertThat(state(1)).isEqualTo(CapturedTable.State.SUSPENDED);
  }

  @Test
  void rowsInAFormThatTheCatalogNeverShowedSuspendTheTable() {
    captured.admit(table(1, "t", "a"));
    assertThat(captured.tableOf(table(1, "t", "other").relation())).isNull();
    assertThat(state(1)).isEqualTo(CapturedTable.State.SUSPENDED);
  }

  @Test
  void aReloadTakesNewTablesAndBothSidesOfASwap() throws SQLException {
    List.of(table(1, "a", "x"), table(2, "b", "x"), table(3, "untouched", "x"))
        .forEach(captured::admit);
    List<PublishedTable> now =
        List.of(
            table(1, "b", "x"),
            table(2, "a", "x"),
            table(3, "untouched", "x"),
            table(4, "new", "x"));
    captured.reviewAll(List.of(now.get(0), now.get(3)));
    ReloadPlan plan = new ReloadPlan(captured, now);
    assertThat(plan.tables()).extracting(PublishedTable::oid).containsExactly(1L, 2L, 4L);
    assertThat(plan.carryOut(null)).isEmpty();
    assertThat(captured.awaitsReload()).isFalse();
  }

  @Test
  void aTableWhoseTopicKafkaWouldRefuseGetsAnother() {
    PublishedTable first = table(1, "a_b", "x");
    PublishedTable second = table(2, "a.b", "x");
    List.of(first, second).forEach(captured::admit);
    CapturedTables restarted = new CapturedTables(CONFIG, captured.write());
    assertThat(restarted.topic(first)).isEqualTo("app.public.a_b");
    assertThat(restarted.topic(second)).matches("app\\.public\\.a\\.b-\\p{XDigit}{8}");
  }

  @Test
  void aMaskedTableThatLeavesAndComesBackRenamedIsHeldBack() {
    SourceConfig masked =
        new SourceConfig(
            Map.of("topic.prefix", "app", "column.mask.with.3.chars", "public.t.secret"));
    CapturedTables before = new CapturedTables(masked, "");
    before.admit(table(1, "t", "secret"));
    before.leave(before.find(1).orElseThrow());
    CapturedTables after = new CapturedTables(masked, before.write());
    PublishedTable renamed = table(1, "u", "secret");
    after.reviewAll(List.of(renamed));
    assertThat(after.whyNotReloadable(renamed))
        .hasValueSatisfying(reason -> assertThat(reason).contains("no longer cover [secret]"));
    assertThat(after.awaitsReload()).isFalse();
  }

  @Test
  void aTableStaysDueToForeignTopicsUntilAReloadThatBeganAfterItWasAskedFor() {
    SourceConfig foreign =
        new SourceConfig(Map.of("topic.prefix", "app", "topic.format", "debezium"));
    List<PublishedTable> tables = List.of(table(1, "t", "a"));
    CapturedTables first = new CapturedTables(foreign, "");
    first.reviewAll(tables);
    CapturedTables restarted = new CapturedTables(foreign, first.write());

    // The note of a reload that a crash has cut short.
    CapturedTable noted = CapturedTable.read(restarted.find(1).orElseThrow().write());
    noted.resends = false;
    noted.schemaId = 7;
    restarted.mergeNote(noted, true);
    assertThat(restarted.resent().beginReload(tables)).isEqualTo(tables);

    restarted.resent().add(1);
    restarted.resent().endReload(tables);
    restarted.admit(tables.get(0));
    assertThat(restarted.awaitsReload()).isTrue();
    restarted.resent().endReload(restarted.resent().beginReload(tables));
    restarted.admit(tables.get(0));
    assertThat(restarted.awaitsReload()).isFalse();
  }
}
