package io.lockstep.source.capture;

import static org.assertj.core.api.Assertions.assertThat;

import io.lockstep.protocol.Name;
import io.lockstep.source.config.SourceConfig;
import io.lockstep.source.postgres.CatalogTable;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import org.junit.jupiter.api.Test;

class FingerprintTest {
  private static final SourceConfig CONFIG = new SourceConfig(Map.of("topic.prefix", "app"));

  private static CatalogTable table(long filenode, CatalogTable.Attribute... columns) {
    return table("t", 1, "", new CatalogTable.Storage(filenode, 0, false), columns);
  }

  private static CatalogTable table(
      String name,
      long membership,
      String publication,
      CatalogTable.Storage storage,
      CatalogTable.Attribute... columns) {
    return new CatalogTable(
        1,
        new Name("public", name),
        false,
        storage,
        'd',
        CatalogTable.Family.NONE,
        membership,
        "",
        publication,
        List.of(),
        false,
        false,
        null,
        true,
        List.of(columns));
  }

  /** A table that is published by its schema or its root. */
  private static CatalogTable unlisted(long filenode, long toast, boolean truncated) {
    return table("t", 0, "", new CatalogTable.Storage(filenode, toast, truncated), column("a", 1));
  }

  private static CatalogTable.Attribute column(String name, long version, String... labels) {
    return new CatalogTable.Attribute(
        name,
        name.isEmpty(),
        25,
        -1,
        false,
        false,
        !name.isEmpty(),
        false,
        false,
        0,
        version,
        List.of(labels),
        null,
        null);
  }

  /** The earlier fingerprint goes through its stored form, as it does in a restart. */
  private static Optional<String> obstacle(CatalogTable before, CatalogTable after) {
    return Fingerprint.read(Fingerprint.of(before, CONFIG).write())
        .obstacle(Fingerprint.of(after, CONFIG), after);
  }

  @Test
  void theStreamFollowsWhatChangesNoStoredRow() {
    CatalogTable before = table(1, column("a", 1), column("b", 1, "x"));
    assertThat(obstacle(before, table(2, column("a", 1), column("b", 1, "x"))))
        .as("a truncate")
        .isEmpty();
    assertThat(obstacle(before, table(1, column("a", 1), column("", 2), column("c", 2))))
        .as("a drop and an add")
        .isEmpty();
    assertThat(obstacle(before, table(1, column("a", 1), column("b", 1, "x", "y"))))
        .as("a new label")
        .isEmpty();
  }

  @Test
  void everythingElseNeedsAReload() {
    CatalogTable before = table(1, column("a", 1), column("b", 1, "x"));
    assertThat(obstacle(before, table(2, column("a", 2), column("b", 1, "x"))))
        .as("a rewrite")
        .isPresent();
    assertThat(obstacle(before, table(1, column("z", 2), column("b", 1, "x"))))
        .as("a rename")
        .isPresent();
    assertThat(obstacle(before, table(1, column("", 2), column("b", 1, "x"), column("a", 2))))
        .as("a name that comes back")
        .isPresent();
    assertThat(obstacle(before, table(1, column("a", 1), column("b", 1, "y"))))
        .as("a renamed label")
        .isPresent();
  }

  @Test
  void readsTheFormThatOffsetsOfVersion1Hold() {
    assertThat(Fingerprint.read("-a.z.1.2.0~1.2.-3"))
        .isEqualTo(
            new Fingerprint(-10, 35, 1, List.of(2, 0), List.of(new TypeMark(1, 2, -3)), null));
  }

  @Test
  void aFingerprintThatLacksItsContextNeedsNoReload() {
    CatalogTable table = unlisted(1, 7, false);
    Fingerprint now = Fingerprint.of(table, CONFIG);
    assertThat(Fingerprint.read(now.write().replaceFirst("!.*", "")).obstacle(now, table))
        .isEmpty();
  }

  @Test
  void aTableThatMayHaveBeenUnloggedNeedsAReload() {
    assertThat(obstacle(unlisted(1, 7, false), unlisted(2, 8, false)))
        .as("a new TOAST table")
        .isPresent();
    assertThat(obstacle(unlisted(1, 0, false), unlisted(2, 0, false)))
        .as("no TOAST table")
        .isPresent();
    assertThat(obstacle(unlisted(1, 7, false), unlisted(2, 7, false))).as("VACUUM FULL").isEmpty();
    assertThat(obstacle(unlisted(1, 0, false), unlisted(2, 0, true))).as("a truncate").isEmpty();
  }

  @Test
  void aPublicationThatWasAlteredNeedsAReload() {
    CatalogTable.Storage storage = new CatalogTable.Storage(1, 0, false);
    assertThat(obstacle(table("t", 1, "700", storage), table("t", 1, "702", storage))).isPresent();
  }

  @Test
  void aRenameExposesAMaskedColumnUntilTheSettingsChange() {
    SourceConfig masked =
        new SourceConfig(Map.of("topic.prefix", "app", "column.mask.with.3.chars", "public.t.b"));
    SourceConfig changed =
        new SourceConfig(
            Map.of("topic.prefix", "app", "column.mask.with.3.chars", "public.other.b"));
    CatalogTable.Storage storage = new CatalogTable.Storage(1, 0, false);
    Fingerprint before =
        Fingerprint.read(Fingerprint.of(table(1, column("a", 1), column("b", 1)), masked).write());
    CatalogTable renamed = table("u", 1, "", storage, column("a", 1), column("b", 1));
    assertThat(before.exposed(renamed, masked)).containsExactly("b");
    assertThat(before.exposed(table(1, column("a", 1), column("c", 2)), masked))
        .containsExactly("c");
    assertThat(before.exposed(table(1, column("a", 1), column("", 2)), masked)).isEmpty();
    assertThat(before.exposed(renamed, changed)).isEmpty();
  }
}
