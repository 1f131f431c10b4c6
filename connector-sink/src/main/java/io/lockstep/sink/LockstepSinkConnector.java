package io.lockstep.sink;

import static java.util.Objects.requireNonNullElse;

import io.lockstep.postgres.jdbc.SqlErrors;
import io.lockstep.postgres.state.ProgressStore;
import io.lockstep.postgres.state.StreamStateException;
import io.lockstep.sink.config.SinkConfig;
import io.lockstep.sink.config.SinkConfigDef;
import io.lockstep.sink.config.SinkConfigValidator;
import io.lockstep.sink.target.TargetConnections;
import java.sql.Connection;
import java.sql.SQLException;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.config.Config;
import org.apache.kafka.common.config.ConfigDef;
import org.apache.kafka.common.config.ConfigValue;
import org.apache.kafka.connect.connector.Task;
import org.apache.kafka.connect.errors.ConnectException;
import org.apache.kafka.connect.sink.SinkConnector;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Applies one stream's transactions to a PostgreSQL database: in parallel, in commit order, exactly
 * once.
 */
public final class LockstepSinkConnector extends SinkConnector {
  private static final Logger LOG = LoggerFactory.getLogger(LockstepSinkConnector.class);

  private Map<String, String> settings = Map.of();

  @Override
  public String version() {
    return release();
  }

  static String release() {
    return requireNonNullElse(
        LockstepSinkConnector.class.getPackage().getImplementationVersion(), "unpackaged");
  }

  static SinkConfig checked(Map<String, String> settings) {
    List<String> problems = SinkConfigValidator.problems(SinkConfigValidator.of(settings).values());
    if (!problems.isEmpty()) {
      throw new ConnectException(String.join("\n", problems));
    }
    return SinkConfig.of(settings);
  }

  @Override
  public void start(Map<String, String> given) {
    checked(given);
    settings = new HashMap<>(given);
  }

  @Override
  public Class<? extends Task> taskClass() {
    return LockstepSinkTask.class;
  }

  @Override
  public List<Map<String, String>> taskConfigs(int maxTasks) {
    if (maxTasks > 1) {
      LOG.warn(
          "tasks.max is {}, but Lockstep runs one task: a transaction spans partitions, so one task must read them all."
              + " To apply on more connections, raise apply.workers.",
          maxTasks);
    }
    return List.of(settings);
  }

  @Override
  public void stop() {
    settings = Map.of();
  }

  @Override
  public ConfigDef config() {
    return SinkConfigDef.definition();
  }

  @Override
  public Config validate(Map<String, String> given) {
    Map<String, ConfigValue> values = SinkConfigValidator.of(given);
    if (SinkConfigValidator.problems(values.values()).isEmpty()) {
      TargetServerValidator.check(
          SinkConfig.of(given),
          given.containsKey(SinkConfigDef.USER) ? SinkConfigDef.USER : SinkConfigDef.USERNAME,
          (key, problem) -> values.computeIfAbsent(key, ConfigValue::new).addErrorMessage(problem));
    }
    return new Config(new ArrayList<>(values.values()));
  }

  /**
   * Allows a reset, after which the sink reads its topics from their start and passes over what it
   * has applied.
   */
  @Override
  public boolean alterOffsets(Map<String, String> given, Map<TopicPartition, Long> offsets) {
    if (offsets.values().stream().anyMatch(Objects::nonNull)) {
      throw new ConnectException(
          "Lockstep resumes from the position in the target's lockstep.progress, so an offset cannot be set."
              + " To leave a transaction out, use skip.transactions. To read the topics again, reset the offsets.");
    }
    SinkConfig config = checked(given);
    try (TargetConnections connections = new TargetConnections(config);
        Connection connection = connections.control()) {
      ProgressStore.forgetOffsets(connection, config.connector());
      return true;
    } catch (StreamStateException e) {
      throw new ConnectException(e.getMessage());
    } catch (SQLException e) {
      throw new ConnectException(
          "Cannot reset the offsets in the target: %s. Try again when it can be reached."
              .formatted(SqlErrors.describe(e)));
    }
  }
}
