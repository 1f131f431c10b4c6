package io.lockstep.postgres.definition;

import static org.assertj.core.api.Assertions.assertThat;

import io.lockstep.protocol.QualifiedName;
import org.junit.jupiter.api.Test;

class ObjectNameTest {
  @Test
  void theSqlNameIsFoundAfterTheKindAndBeforeAnyArguments() {
    assertThat(ObjectName.in("materialized view public.v").map(ObjectName::sql))
        .contains("public.v");
    assertThat(ObjectName.in("function a.f(public.\"x y\", integer)").map(ObjectName::sql))
        .contains("a.f");
    assertThat(ObjectName.in("column \"s. (\".t.\"a \"\"b\"\"\"").map(ObjectName::unquoted))
        .contains(new QualifiedName("s. (", "a \"b\""));
    assertThat(ObjectName.in("cast (integer AS text)")).isEmpty();
  }

  @Test
  void aListIsSplitOnlyOutsideQuotes() {
    assertThat(ObjectName.listed("a.\"b c\" \"d.e\".f"))
        .containsExactly(new QualifiedName("a", "b c"), new QualifiedName("d.e", "f"));
  }
}
