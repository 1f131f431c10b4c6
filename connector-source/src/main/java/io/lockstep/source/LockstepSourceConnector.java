package io.lockstep.source;

import static java.util.Objects.requireNonNullElse;

import io.debezium.connector.postgresql.PostgresConnector;
import io.lockstep.source.capture.LoadMarker;
import io.lockstep.source.config.Problems;
import io.lockstep.source.config.SettingChecks;
import io.lockstep.source.config.SourceConfig;
import io.lockstep.source.postgres.ServerChecks;
import io.lockstep.source.publish.SourceOffset;
import java.util.Map;
import org.apache.kafka.common.config.Config;
import org.apache.kafka.common.config.ConfigDef;
import org.apache.kafka.connect.connector.Task;
import org.apache.kafka.connect.errors.ConnectException;

/** Debezium's PostgreSQL connector, with a task that stamps its records for Lockstep's sink. */
public final class LockstepSourceConnector extends PostgresConnector {
  @Override
  public String version() {
    return release();
  }

  static String release() {
    return requireNonNullElse(
        LockstepSourceConnector.class.getPackage().getImplementationVersion(), "unpackaged");
  }

  @Override
  public Class<? extends Task> taskClass() {
    return LockstepSourceTask.class;
  }

  @Override
  public ConfigDef config() {
    return SourceConfig.definition();
  }

  @Override
  public Config validate(Map<String, String> settings) {
    Problems problems = SettingChecks.of(settings);
    if (problems.isEmpty()) {
      ServerChecks.check(new SourceConfig(settings), problems);
    }
    return problems.toConfig();
  }

  /** Allows a reset, which makes the next start load everything again, and a stored offset. */
  @Override
  public boolean alterOffsets(
      Map<String, String> settings, Map<Map<String, ?>, Map<String, ?>> offsets) {
    SourceConfig config = new SourceConfig(settings);
    boolean reset = offsets.isEmpty();
    for (Map.Entry<Map<String, ?>, Map<String, ?>> change : offsets.entrySet()) {
      if (change.getValue() == null) {
        reset = true;
      } else if (!SourceOffset.partition(config.prefix()).equals(change.getKey())) {
        throw new ConnectException(
            "This connector's only partition is " + SourceOffset.partition(config.prefix()));
      } else {
        SourceOffset.parse(change.getValue());
      }
    }
    if (reset) {
      LoadMarker.revoke(config);
    }
    return true;
  }
}
