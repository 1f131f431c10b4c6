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
    return new CatalogTable(
        1,
        new Name("public", "t"),
        false,
        filenode,
        'd',
        0,
        List.of(),
        1,
        "",
        List.of(),
        false,
        false,
        null,
        List.of(columns));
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
        0,
        version,
        List.of(labels),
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
        .isEqualTo(new Fingerprint(-10, 35, 1, List.of(2, 0), List.of(new TypeMark(1, 2, -3))));
  }
}
