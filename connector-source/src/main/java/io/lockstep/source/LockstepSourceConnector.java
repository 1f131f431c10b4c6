package io.lockstep.source;

import static java.util.Objects.requireNonNullElse;

import io.lockstep.source.config.SourceConfig;
import io.lockstep.source.config.SourceConfigDef;
import io.lockstep.source.config.SourceConfigValidator;
import io.lockstep.source.config.ValidationResult;
import io.lockstep.source.debezium.DebeziumOffset;
import io.lockstep.source.publish.SlotNotes;
import io.lockstep.source.publish.SourceOffset;
import io.lockstep.source.publish.TransformTrial;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import org.apache.kafka.common.config.Config;
import org.apache.kafka.common.config.ConfigDef;
import org.apache.kafka.connect.connector.Task;
import org.apache.kafka.connect.errors.ConnectException;
import org.apache.kafka.connect.source.ExactlyOnceSupport;
import org.apache.kafka.connect.source.SourceConnector;

/**
 * Writes a PostgreSQL database's changes as Debezium's envelopes, stamped for Lockstep's sink. It
 * does not extend Debezium's connector, which a worker would find in the archive and offer as a
 * plugin.
 */
public final class LockstepSourceConnector extends SourceConnector {
  private Map<String, String> taskSettings = Map.of();

  @Override
  public void start(Map<String, String> settings) {
    taskSettings = new HashMap<>(settings);
  }

  @Override
  public List<Map<String, String>> taskConfigs(int maxTasks) {
    return List.of(taskSettings);
  }

  @Override
  public void stop() {
    taskSettings = Map.of();
  }

  @Override
  public ExactlyOnceSupport exactlyOnceSupport(Map<String, String> settings) {
    // The markers of transactions leave gaps in the offsets, which a commit log must not have.
    return requireNonNullElse(settings.get(SourceConfig.COMMIT_MODE), "")
            .strip()
            .equalsIgnoreCase("synchronous")
        ? ExactlyOnceSupport.UNSUPPORTED
        : ExactlyOnceSupport.SUPPORTED;
  }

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
    return SourceConfigDef.definition();
  }

  @Override
  public Config validate(Map<String, String> settings) {
    ValidationResult problems = SourceConfigValidator.of(settings);
    if (problems.isEmpty()) {
      SourceConfig config = new SourceConfig(settings);
      new TransformTrial(config, settings).check(problems);
      SourceServerValidator.check(config, problems);
    }
    return problems.toConfig();
  }

  /** Accepts a valid offset, or a reset, which makes the next start load everything again. */
  @Override
  public boolean alterOffsets(
      Map<String, String> settings, Map<Map<String, ?>, Map<String, ?>> offsets) {
    SourceConfig config = new SourceConfig(settings);
    boolean reset = offsets.isEmpty();
    for (Map.Entry<Map<String, ?>, Map<String, ?>> change : offsets.entrySet()) {
      if (change.getValue() == null) {
        reset = true;
      } else if (SourceOffset.partition(config.prefix()).equals(change.getKey())) {
        SourceOffset.parse(change.getValue());
      } else if (!DebeziumOffset.partition(config).equals(change.getKey())) {
        throw new ConnectException(
            "This connector's only partition is "
                + SourceOffset.partition(config.prefix())
                + ", beside Debezium's "
                + DebeziumOffset.partition(config));
      }
    }
    if (reset && !config.commitsSynchronously()) {
      SlotNotes.reset(config, !offsets.isEmpty());
    }
    return true;
  }
}
