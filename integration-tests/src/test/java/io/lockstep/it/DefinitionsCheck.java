package io.lockstep.it;

import static org.assertj.core.api.Assertions.assertThat;

import io.lockstep.postgres.definition.Definitions;
import io.lockstep.postgres.definition.Plan;
import io.lockstep.postgres.jdbc.ConnectionInfo;
import io.lockstep.rig.Cluster;
import io.lockstep.rig.SchemaComparison;
import io.lockstep.rig.Script;
import java.nio.file.Path;
import java.util.List;
import org.junit.jupiter.api.Test;

/**
 * Runs {@link DefinitionsLong} with pg_dump as a second judge, also on schemas that are not part of
 * the project. Maven's PostgreSQL has no pg_dump. CONTRIBUTING.md has the command.
 */
class DefinitionsCheck extends DefinitionsLong {
  private static List<String> dump(ConnectionInfo database) throws Exception {
    // No DDL moves a column, so their order is left out.
    return SchemaComparison.dump(database).stream()
        .flatMap(String::lines)
        .map(line -> line.replaceFirst(",$", ""))
        .sorted()
        .toList();
  }

  @Override
  Plan mend(ConnectionInfo source, Definitions wanted, ConnectionInfo target, String step)
      throws Exception {
    Plan plan = super.mend(source, wanted, target, step);
    // Dumps differ across versions, and for the definitions of reprinted.sql.
    if (wanted.majorVersion() == read(target).majorVersion()
        && !wanted.has("table public.reprint")) {
      assertThat(dump(target)).as(step).containsExactlyInAnyOrderElementsOf(dump(source));
    }
    return plan;
  }

  @Test
  void samplesAreBuiltFromNothing() throws Exception {
    for (Path sample : SamplesCheck.samples()) {
      ConnectionInfo source = Cluster.shared().newDatabase();
      Script.run(source, SamplesCheck.schema(sample));
      assertThat(
              mend(source, read(source), Cluster.shared().newDatabase(), sample.toString())
                  .statements())
          .isNotEmpty();
    }
  }
}
