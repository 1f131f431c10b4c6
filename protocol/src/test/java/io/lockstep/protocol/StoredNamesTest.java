package io.lockstep.protocol;

import static org.assertj.core.api.Assertions.assertThat;

import org.junit.jupiter.api.Test;

/** Topics and offsets hold these names and numbers, so no renaming may change them. */
class StoredNamesTest {
  @Test
  void theHashOfATablesName() {
    assertThat(new QualifiedName("public", "orders").hashCode()).isEqualTo(-1244136036);
  }

  @Test
  void recordTypesInStampsAndSpeculativeMessages() {
    assertThat(RecordType.values())
        .extracting(op -> op.letter + " " + op.name())
        .contains(
            "c INSERT",
            "u UPDATE",
            "d DELETE",
            "k OLD_KEY",
            "n NEW_KEY",
            "t TRUNCATE",
            "l LOAD",
            "s DESCRIBE",
            "p PACKED",
            "e SCHEMA",
            "g STAGE",
            "h HOLD",
            "o NOTE",
            "x EXTRA");
  }

  @Test
  void replicaIdentitiesInTableSchemas() {
    assertThat(TableSchema.Identity.values())
        .extracting(Enum::name)
        .contains("KEY", "FULL", "NONE");
  }
}
