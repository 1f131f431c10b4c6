package io.lockstep.postgres.definition;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import org.junit.jupiter.api.Test;

/** Topics hold schema events, so their text and the names in it must stay readable. */
class SchemaEventTest {
  private static final String STORED =
      """
      {"dropped":["pg_class/7"],"held":true,"kind":"COMMAND","objects":[["SCHEMA","schema a",null,[],{"address":"pg_namespace/9"}],\
      ["OWNER","owner of schema a","schema a",["schema a"],{"role":"r"}]],"refreshed":[],"reloading":["pg_class/8"],"sequences":{"a.s":"5 t"},"version":14}""";

  @Test
  void aStoredEventIsReadAndWrittenAlike() {
    SchemaEvent event = SchemaEvent.read(STORED);
    assertThat(event.definitions().parts("schema a"))
        .extracting(SchemaObject::kind)
        .containsExactly(ObjectKind.OWNER);
    assertThat(event.write()).isEqualTo(STORED);
  }

  @Test
  void aKindFromALaterReleaseIsRefused() {
    assertThatThrownBy(() -> SchemaEvent.read(STORED.replace("OWNER", "LATER")))
        .isInstanceOf(IllegalArgumentException.class);
  }

  @Test
  void theKindsKeepTheirNames() {
    assertThat(SchemaEvent.Kind.values())
        .extracting(Enum::name)
        .contains("COMMAND BEFORE_LOAD AFTER_LOAD BEFORE_RELOAD AFTER_RELOAD SEQUENCES".split(" "));
    assertThat(ObjectKind.values())
        .extracting(Enum::name)
        .contains(
            ("ROLE SCHEMA EXTENSION OTHER COLLATION ENUM TYPE DOMAIN_CONSTRAINT ATTRIBUTE ROUTINE OPERATOR SEQUENCE TABLE COLUMN NOT_NULL DEFAULT IDENTITY"
                    + " INDEX CONSTRAINT FOREIGN_KEY INHERITANCE PARTITION VIEW TRIGGER OWNER REPLICA_IDENTITY SETTING PRIVILEGE")
                .split(" "));
  }
}
