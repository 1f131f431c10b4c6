package io.lockstep.source.multimaster;

import static org.assertj.core.api.Assertions.assertThat;

import io.lockstep.postgres.catalog.PrimaryKey;
import io.lockstep.protocol.ControlMessageCodec;
import java.util.List;
import org.junit.jupiter.api.Test;

class VersionTriggerSqlTest {
  /**
   * A node compares its trigger function with this text. One changed space reinstalls every
   * trigger, or stops a task whose role may not.
   */
  @Test
  void theTriggerBodyIsThatOfEarlierReleases() {
    PrimaryKey key =
        new PrimaryKey(
            List.of(new PrimaryKey.Part("id", "integer", "", "integer", "OPERATOR(pg_catalog.=)")));
    String body = new VersionTriggerSql("public.t", key, "versions_1", "a").body();
    assertThat(ControlMessageCodec.digest(body)).isEqualTo(739613845493462189L);
  }
}
