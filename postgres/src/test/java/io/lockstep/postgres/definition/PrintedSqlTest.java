package io.lockstep.postgres.definition;

import static org.assertj.core.api.Assertions.assertThat;

import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class PrintedSqlTest {
  @ParameterizedTest
  @CsvSource(
      delimiter = '#',
      quoteCharacter = '`',
      textBlock =
          """
      true  # (((a > 1) AND (a < 9)) AND (b = 2))                # ((a > 1) AND (a < 9) AND (b = 2))
      false # (((a > 1) OR (a < 9)) AND (b = 2))                 # ((a > 1) OR (a < 9) AND (b = 2))
      false # (((a OR b) AND c) OR d)                            # (a OR (b AND c) OR d)
      false # (s = '((a AND b) AND c)')                          # (s = '(a AND b AND c)')
      true  # ANY ((ARRAY['a, ]'::name, 'b'::name])::text[])     # ANY (ARRAY[('a, ]'::name)::text, ('b'::name)::text])
      false # ANY ((ARRAY['a'::name, 'b'::name])::text[])        # ANY (ARRAY[('a'::name)::text, ('c'::name)::text])
      true  # SELECT 'x'::text, NULL::integer                    # SELECT 'x'::text AS text, NULL::integer AS int4
      true  # SELECT NULL::public.mood, NULL::bytea              # SELECT NULL::public.mood AS mood, NULL::bytea AS bytea
      false # SELECT 'x'::text AS texts                          # SELECT 'x'::text
      """)
  void onlyWhatADumpChangesIsIgnored(boolean alike, String one, String other) {
    assertThat(PrintedSql.areAlike(one, other)).isEqualTo(alike);
    assertThat(PrintedSql.areAlike(other, one)).isEqualTo(alike);
  }
}
