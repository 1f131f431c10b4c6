package io.lockstep.it;

import static org.assertj.core.api.Assertions.assertThat;

import io.lockstep.rig.BusyBank;
import io.lockstep.rig.Cluster;
import io.lockstep.rig.TestStream;
import io.lockstep.rig.Topics;
import org.junit.jupiter.api.Test;

/** No reader of the target ever sees a state that the source did not commit. */
class PrefixIT {
  @Test
  void holdsWithTheRecommendedConfigs() throws Exception {
    try (TestStream link = Cluster.shared().link()) {
      audit(link);
    }
  }

  @Test
  void holdsWithBareConfigsAndDefaultConverters() throws Exception {
    try (TestStream link = Cluster.shared().link().bare()) {
      audit(link);
    }
  }

  @Test
  void holdsWithJsonWithoutSchemas() throws Exception {
    try (TestStream link = Cluster.shared().link().bare()) {
      link.withSource("value.converter", "org.apache.kafka.connect.json.JsonConverter")
          .withSource("value.converter.schemas.enable", "false");
      link.withSink("value.converter", "org.apache.kafka.connect.json.JsonConverter")
          .withSink("value.converter.schemas.enable", "false");
      audit(link);
    }
  }

  private static void audit(TestStream link) throws Exception {
    try (BusyBank bank = new BusyBank(link);
        Topics topics = new Topics(Cluster.shared())) {
      bank.awaitStates(100);
      bank.finish();
      assertThat(
              topics
                  .ends(link.name + (link.isPacked() ? ".lockstep-packed" : ".public.accounts"))
                  .values())
          .hasSize(4)
          .filteredOn(records -> records > 0)
          .hasSizeGreaterThanOrEqualTo(link.isPacked() ? 1 : 4);
    }
  }
}
