package io.lockstep.source.schema;

import static org.assertj.core.api.Assertions.assertThat;

import io.lockstep.protocol.QualifiedName;
import io.lockstep.source.catalog.PublishedTable;
import io.lockstep.source.config.SourceConfig;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import org.junit.jupiter.api.Test;

class TableFingerprintTest {
  private static final SourceConfig CONFIG = new SourceConfig(Map.of("topic.prefix", "app"));

  private static PublishedTable table(long filenode, PublishedTable.Attribute... columns) {
    return table("t", 1, "", new PublishedTable.Storage(filenode, 0, false), columns);
  }

  private static PublishedTable table(
      String name,
      long membership,
      String publication,
      PublishedTable.Storage storage,
      PublishedTable.Attribute... columns) {
    return new PublishedTable(
        1,
        new QualifiedName("public", name),
        false,
        storage,
        'd',
        PublishedTable.Family.NONE,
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
  private static PublishedTable unlisted(long filenode, long toast, boolean truncated) {
    return table(
        "t", 0, "", new PublishedTable.Storage(filenode, toast, truncated), column("a", 1));
  }

  private static PublishedTable.Attribute column(String name, long version, String... labels) {
    return new PublishedTable.Attribute(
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
  private static Optional<String> obstacle(PublishedTable before, PublishedTable after) {
    return TableFingerprint.read(TableFingerprint.of(before, CONFIG, false).write())
        .obstacle(TableFingerprint.of(after, CONFIG, false), after, false);
  }

  @Test
  void theStreamFollowsWhatChangesNoStoredRow() {
    PublishedTable before = table(1, column("a", 1), column("b", 1, "x"));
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
    PublishedTable before = table(1, column("a", 1), column("b", 1, "x"));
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
    assertThat(TableFingerprint.read("-a.z.1.2.0~1.2.-3"))
        .isEqualTo(
            new TableFingerprint(
                -10, 35, 1, List.of(2, 0), List.of(new TypeFingerprint(1, 2, -3)), null));
  }

  @Test
  void aFingerprintThatLacksItsContextNeedsNoReload() {
    PublishedTable table = unlisted(1, 7, false);
    TableFingerprint now = TableFingerprint.of(table, CONFIG, false);
    assertThat(
            TableFingerprint.read(now.write().replaceFirst("!.*", "")).obstacle(now, table, false))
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
    PublishedTable.Storage storage = new PublishedTable.Storage(1, 0, false);
    assertThat(obstacle(table("t", 1, "700", storage), table("t", 1, "702", storage))).isPresent();
  }

  @Test
  void aRenameExposesAMaskedColumnUntilTheSettingsChange() {
    SourceConfig masked =
        new SourceConfig(Map.of("topic.prefix", "app", "column.mask.with.3.chars", "public.t.b"));
    SourceConfig changed =
        new SourceConfig(
            Map.of("topic.prefix", "app", "column.mask.with.3.chars", "public.other.b"));
    PublishedTable.Storage storage = new PublishedTable.Storage(1, 0, false);
    TableFingerprint before =
        TableFingerprint.read(
            TableFingerprint.of(table(1, column("a", 1), column("b", 1)), masked, false).write());
    PublishedTable renamed = table("u", 1, "", storage, column("a", 1), column("b", 1));
    assertThat(before.exposed(renamed, masked)).containsExactly("b");
    assertThat(before.exposed(table(1, column("a", 1), column("c", 2)), masked))
        .containsExactly("c");
    assertThat(before.exposed(table(1, column("a", 1), column("", 2)), masked)).isEmpty();
    assertThat(before.exposed(renamed, changed)).isEmpty();
  }
}
