package io.lockstep.scheduler.batch;

import static org.assertj.core.api.Assertions.assertThat;

import io.lockstep.protocol.Column;
import io.lockstep.protocol.CommitUnit;
import io.lockstep.protocol.QualifiedName;
import io.lockstep.protocol.Row;
import io.lockstep.protocol.StreamPosition;
import io.lockstep.protocol.TableSchema;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Random;
import net.jqwik.api.ForAll;
import net.jqwik.api.Property;
import org.junit.jupiter.api.Test;

class NetEffectsTest {
  private static final CommitUnit UNIT =
      new CommitUnit(
          1, 1, CommitUnit.Kind.TRANSACTION, StreamPosition.ZERO, StreamPosition.at(1), 1, 0);
  private static final Column.Type TEXT =
      new Column.Type(new QualifiedName("pg_catalog", "text"), -1);
  private static final KeyedTable TABLE =
      new KeyedTable(
          new TableSchema(
              new QualifiedName("public", "t"),
              List.of(
                  new Column("id", "id", TEXT, TEXT, true, false, false, null),
                  new Column("value", "value", TEXT, TEXT, false, false, false, null)),
              TableSchema.Identity.KEY,
              List.of(0),
              false,
              List.of(),
              List.of()));

  private static Row row(String id, String value) {
    return new Row(new String[] {id, value}, value == null ? List.of(1) : List.of());
  }

  private static RowChange change(Row before, Row after) {
    return RowChange.of(UNIT, TABLE, before, after, "");
  }

  @Test
  void aDeleteAndAnInsertOfOneKeyStayTwoOperations() {
    assertThat(
            StatementGroup.netOf(
                List.of(change(row("1", null), null), change(null, row("1", "new")))))
        .extracting(StatementGroup::kind)
        .containsExactly(RowChange.Kind.DELETE, RowChange.Kind.INSERT);
  }

  @Test
  void aRowThatComesAndGoesLeavesNothing() {
    assertThat(
            StatementGroup.netOf(
                List.of(
                    change(null, row("1", "a")),
                    change(row("1", null), row("2", null)),
                    change(row("2", null), null))))
        .isEmpty();
  }

  @Property(seed = "1", tries = 500)
  void theNetEffectEqualsTheChangesOneByOne(@ForAll long seed) {
    Random random = new Random(seed);
    Map<String, String> start = Map.of("0", "a", "1", "b", "2", "c");
    Map<String, String> expected = new HashMap<>(start);
    List<RowChange> changes = new ArrayList<>();
    for (int i = 0; i < 30; i++) {
      String id = Integer.toString(random.nextInt(6));
      String old = expected.remove(id);
      String moved = Integer.toString(random.nextInt(6));
      if (old != null && random.nextInt(4) == 0) {
        changes.add(change(row(id, null), null));
      } else {
        Row after =
            row(
                old == null || expected.containsKey(moved) ? id : moved,
                old != null && random.nextBoolean() ? null : "v" + i);
        expected.put(after.get(0), after.has(1) ? after.get(1) : old);
        changes.add(change(old == null ? null : row(id, null), after));
      }
    }

    Map<String, String> actual = new HashMap<>(start);
    List<RowChange> effects = NetEffects.of(changes);
    effects.stream()
        .filter(effect -> effect.before() != null)
        .forEach(effect -> assertThat(actual.remove(effect.oldRow().get(0))).isNotNull());
    effects.stream()
        .filter(effect -> effect.after() != null)
        .forEach(
            effect ->
                assertThat(
                        actual.put(
                            effect.newRow().get(0),
                            effect.newRow().has(1)
                                ? effect.newRow().get(1)
                                : start.get(effect.oldRow().get(0))))
                    .isNull());
    assertThat(actual).isEqualTo(expected);
  }
}
