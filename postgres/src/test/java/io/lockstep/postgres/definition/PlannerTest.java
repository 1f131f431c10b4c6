package io.lockstep.postgres.definition;

import static org.assertj.core.api.Assertions.assertThat;

import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

class PlannerTest {
  private static final SchemaObject TABLE =
      object(ObjectKind.TABLE, "table t", null, List.of(), "table", "t");

  private static SchemaObject object(
      ObjectKind kind, String name, String parent, List<String> needs, String... properties) {
    Map<String, String> map = new HashMap<>();
    for (int i = 0; i < properties.length; i += 2) {
      map.put(properties[i], properties[i + 1]);
    }
    return new SchemaObject(
        kind, name, parent, Stream.concat(Stream.ofNullable(parent), needs.stream()).toList(), map);
  }

  private static SchemaObject column(String type, String... needs) {
    return object(
        ObjectKind.COLUMN,
        "column t.c",
        "table t",
        List.of(needs),
        "table",
        "t",
        "identifier",
        "c",
        "type",
        type,
        "typnamespace",
        "pg_catalog",
        "typname",
        type,
        "typmod",
        "-1",
        "local",
        "true");
  }

  private static SchemaObject mood(String labels) {
    return object(ObjectKind.ENUM, "type mood", null, List.of(), "type", "mood", "labels", labels);
  }

  private static SchemaObject view(String name, String query, String need) {
    return object(
        ObjectKind.VIEW,
        name,
        null,
        List.of(need),
        "create",
        "CREATE " + name + query,
        "drop",
        "DROP " + name);
  }

  private static SchemaObject index(String name) {
    return object(
        ObjectKind.INDEX,
        name,
        "table t",
        List.of(),
        "identifier",
        name,
        "definition",
        "(c)",
        "create",
        "CREATE " + name,
        "drop",
        "DROP " + name,
        "rename",
        "RENAME " + name + " TO ");
  }

  private static Plan plan(List<SchemaObject> source, List<SchemaObject> target) {
    return Planner.plan(new Definitions(18, source), new Definitions(18, target), Set.of());
  }

  @Test
  void aTypeThatAColumnUsesIsNeverDroppedToReplaceIt() {
    SchemaObject column = column("mood", "type mood");
    assertThat(
            plan(
                List.of(mood("[\"a\"]"), TABLE, column),
                List.of(mood("[\"a\", \"b\"]"), TABLE, column)))
        .isEqualTo(
            new Plan(
                List.of(new Difference(Difference.Kind.DIFFERENT, "type mood", true)), List.of()));
    assertThat(plan(List.of(mood("[\"a\"]")), List.of(mood("[\"a\", \"b\"]"))).statements())
        .containsExactly("DROP TYPE mood", "CREATE TYPE mood AS ENUM ('a')");
  }

  @ParameterizedTest
  @ValueSource(strings = {"[\"b\", \"a\"]", "[\"a\", \"c\"]"})
  void noLabelIsRenamed(String labels) {
    SchemaObject column = column("mood", "type mood");
    assertThat(
            plan(
                    List.of(mood("[\"a\", \"b\"]"), TABLE, column),
                    List.of(mood(labels), TABLE, column))
                .statements())
        .isEmpty();
  }

  @Test
  void viewsMakeWayForATypeChangeInDependencyOrder() {
    SchemaObject outer = view("outer", "", "inner");
    SchemaObject inner = view("inner", "", "column t.c");
    Plan plan =
        plan(
            List.of(TABLE, column("int8"), outer, inner),
            List.of(TABLE, column("int4"), outer, inner));
    assertThat(plan.statements())
        .containsExactly(
            "DROP outer",
            "DROP inner",
            "ALTER TABLE t ALTER c TYPE int8",
            "CREATE inner",
            "CREATE outer");
    assertThat(plan.differences()).extracting(Difference::object).containsExactly("column t.c");
  }

  @ParameterizedTest
  @CsvSource({"float8, float4", "timestamptz, date", "timestamp, timestamptz", "text, int4"})
  void aTypeChangeThatCouldChangeAValueIsLeftWithAllThatNeedsIt(String before, String after) {
    Plan plan =
        plan(
            List.of(TABLE, column(after), view("v", " anew", "column t.c"), view("w", "", "v")),
            List.of(TABLE, column(before), view("v", "", "column t.c")));
    assertThat(plan.statements()).isEmpty();
    assertThat(plan.differences()).hasSize(3).allMatch(Difference::manual);
  }

  @Test
  void noPartitionIsCreatedForAParentThatIsAPlainTableOnTheTarget() {
    Plan plan =
        plan(
            List.of(
                object(
                    ObjectKind.TABLE,
                    "table t",
                    null,
                    List.of(),
                    "table",
                    "t",
                    "expression",
                    "LIST (c)"),
                object(ObjectKind.TABLE, "table p", null, List.of(), "table", "p"),
                object(
                    ObjectKind.PARTITION,
                    "partition p of t",
                    "table p",
                    List.of("table t"),
                    "parent",
                    "t",
                    "create",
                    "ATTACH")),
            List.of(TABLE, index("old")));
    assertThat(plan.statements()).isEmpty();
    assertThat(plan.differences())
        .extracting(Difference::object)
        .containsExactly("table t", "table p", "old");
  }

  @Test
  void aViewThatAKeptObjectUsesIsNotReplaced() {
    Definitions target =
        new Definitions(18, List.of(TABLE, view("v", "", "table t"), view("own", "", "v")));
    assertThat(
            Planner.plan(
                new Definitions(18, List.of(TABLE, view("v", " anew", "table t"))),
                target,
                Set.of("own")))
        .isEqualTo(
            new Plan(List.of(new Difference(Difference.Kind.DIFFERENT, "v", true)), List.of()));
  }

  @Test
  void anIndexThatDiffersOnlyInNameIsRenamed() {
    assertThat(
            plan(List.of(TABLE, index("new"), index("second")), List.of(TABLE, index("old")))
                .statements())
        .containsExactly("RENAME old TO new", "CREATE second");
  }

  @Test
  void whatNeedsAKindThatCannotBeCreatedWaitsForIt() {
    Plan plan =
        plan(
            List.of(
                object(ObjectKind.OTHER, "foreign table f", null, List.of()),
                view("v", "", "foreign table f")),
            List.of());
    assertThat(plan.statements()).isEmpty();
    assertThat(plan.differences()).extracting(Difference::manual).containsExactly(true, true);
  }

  @Test
  void printedSqlIsNotComparedAcrossVersions() {
    List<SchemaObject> source = List.of(TABLE, view("v", " AS SELECT t.c", "table t"));
    List<SchemaObject> target = List.of(TABLE, view("v", " AS SELECT c", "table t"));
    assertThat(plan(source, target).differences()).hasSize(1);
    assertThat(
            Planner.plan(new Definitions(14, source), new Definitions(18, target), Set.of())
                .differences())
        .isEmpty();
  }

  @Test
  void aFollowedColumnGetsItsOldRowsValueAndAnyTypeOnceItsTableIsEmpty() {
    SchemaObject followed = column("int4").with("followed", "").with("attname", "c");
    assertThat(plan(List.of(TABLE, followed.with("missing", "it's")), List.of(TABLE)).statements())
        .containsExactly(
            "ALTER TABLE t ADD COLUMN c int4 DEFAULT 'it''s'",
            "ALTER TABLE t ALTER c DROP DEFAULT");
    assertThat(
            plan(
                    List.of(TABLE, followed.with("empty", "")),
                    List.of(TABLE, column("text").with("attname", "c")))
                .statements())
        .containsExactly("ALTER TABLE t ALTER c TYPE int4 USING NULL");
  }

  @Test
  void aFollowedEnumMayHaveLabelsThatCameAhead() {
    assertThat(
            plan(List.of(mood("[\"a\"]").with("followed", "")), List.of(mood("[\"a\", \"b\"]")))
                .statements())
        .isEmpty();
  }

  @Test
  void castsKeepTheParserFromChangingHowAnExpressionPrintsButNotInsideQuotes() {
    String in = "(ARRAY['it''s'::character varying, 'b'::character varying])::text[]";
    assertThat(
            PrintedSql.reprintable("CHECK ((((a >= 1) AND (a <= 2)) AND (b = ANY (" + in + "))))"))
        .isEqualTo(
            "CHECK ((((a >= 1) AND (a <= 2))::boolean AND (b = ANY ("
                + in.replace("])::", "]::character varying[])::")
                + "))))");
    String quoted = "SELECT '((a) AND (b)) AND (c)', \"" + in + "\"";
    assertThat(PrintedSql.reprintable(quoted)).isEqualTo(quoted);
  }
}
