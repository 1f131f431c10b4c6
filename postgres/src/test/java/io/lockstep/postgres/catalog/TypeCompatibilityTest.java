package io.lockstep.postgres.catalog;

import static org.assertj.core.api.Assertions.assertThat;

import io.lockstep.protocol.Column;
import io.lockstep.protocol.QualifiedName;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class TypeCompatibilityTest {
  /** A type such as {@code numeric:10:2}, with its modifier in the catalog's encoding. */
  private static Column.Type type(String text) {
    String[] parts = text.split(":", -1);
    int modifier = parts.length == 1 ? -1 : Integer.parseInt(parts[1]);
    if (parts.length == 3) {
      modifier = (modifier << 16 | (Integer.parseInt(parts[2]) & 0x7FF)) + 4;
    }
    String[] name = parts[0].split("\\.", -1);
    return new Column.Type(
        name.length == 2
            ? new QualifiedName(name[0], name[1])
            : new QualifiedName("pg_catalog", name[0]),
        modifier);
  }

  @ParameterizedTest
  @CsvSource({
    "int8,int4", "_int4,_int2", "numeric,int8", "numeric:10:0,int4", "numeric:12:4,numeric:10:2",
        "numeric:8:0,numeric:5:-3", "numeric,numeric:10:2",
    "varchar:10,varchar:5", "text,varchar:5", "varchar,jsonb", "text,public.mood", "float8,float4",
        "timestamp,timestamp:3", "varbit:8,bit:8"
  })
  void aWiderTypeHoldsANarrowerAndNotTheReverse(String wide, String narrow) {
    assertThat(TypeCompatibility.holds(type(wide), type(narrow))).isTrue();
    assertThat(TypeCompatibility.holds(type(narrow), type(wide))).isFalse();
  }

  @ParameterizedTest
  @CsvSource({
    "jsonb,json",
    "timestamptz,timestamp",
    "float8,int8",
    "numeric:10:4,numeric:10:2",
    "bpchar:5,bpchar:3",
    "_int4,int4",
    "public.mood,public.tone",
    "public.int4,int4"
  })
  void neitherHoldsTheOther(String a, String b) {
    assertThat(
            TypeCompatibility.holds(type(a), type(b)) || TypeCompatibility.holds(type(b), type(a)))
        .isFalse();
  }
}
