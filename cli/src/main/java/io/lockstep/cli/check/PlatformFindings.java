package io.lockstep.cli.check;

import static java.util.Objects.requireNonNullElse;

import io.lockstep.cli.deploy.ConnectorDeployer;
import io.lockstep.cli.deploy.DeployedStreams;
import io.lockstep.embedded.ConnectClient;
import io.lockstep.embedded.ConnectorSpec;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import org.jspecify.annotations.Nullable;

/** Finds the Connect settings that would stop a stream or lose its records. */
public final class PlatformFindings {
  private static final Duration LEAST_RETENTION = Duration.ofDays(1);

  /** The oldest release of Kafka that is tested. Confluent Platform's numbers are four higher. */
  private static final Runtime.Version OLDEST = Runtime.Version.parse("3.9");

  private PlatformFindings() {}

  /** Checks the worker's plugins, both configs, and the source's topic.creation settings. */
  public static List<Finding> ofConnect(
      ConnectClient connect, ConnectorSpec source, ConnectorSpec sink) {
    List<Finding> findings = new ArrayList<>();
    ofWorker(connect.version()).ifPresent(findings::add);
    ConnectorDeployer.problems(connect, List.of(source, sink))
        .forEach(problem -> findings.add(Finding.problem("Connect", problem, "")));
    Pattern creation = Pattern.compile("topic\\.creation\\.(?!speculation\\.)[^.]+\\.(.*)");
    source
        .config()
        .forEach(
            (key, value) -> {
              Matcher setting = creation.matcher(key);
              if (setting.matches()
                  && (!DeployedStreams.hasForeignTopics(source)
                      || key.startsWith("topic.creation.lockstep."))) {
                judge("Connect", "The source connector's " + key, setting.group(1), value)
                    .ifPresent(findings::add);
              }
            });
    return findings;
  }

  static Optional<Finding> ofWorker(String version) {
    Matcher parts = Pattern.compile("(\\d{1,3})\\.(\\d{1,3})\\b.*?(-ccs|-ce)?").matcher(version);
    if (!parts.matches()) {
      return Optional.empty();
    }
    int major = Integer.parseInt(parts.group(1)) - (parts.group(3) == null ? 0 : 4);
    return major > OLDEST.feature()
            || (major == OLDEST.feature() && Integer.parseInt(parts.group(2)) >= OLDEST.interim())
        ? Optional.empty()
        : Optional.of(
            Finding.problem(
                "Connect",
                "The worker has version "
                    + version
                    + ", and Lockstep needs Kafka Connect "
                    + OLDEST
                    + " or Confluent Platform 7.9. Upgrade it.",
                ""));
  }

  static Optional<Finding> judge(
      String where, String subject, String setting, @Nullable String given) {
    String value = requireNonNullElse(given, "").strip();
    String stated = subject + " is " + value;
    return Optional.ofNullable(
        switch (setting) {
          case "cleanup.policy" ->
              value.contains("compact")
                  ? Finding.problem(
                      where,
                      stated
                          + ", and compaction removes records from transactions. Set it to delete.",
                      "")
                  : null;
          case "retention.ms" ->
              value.matches("\\d{1,18}") && Long.parseLong(value) < LEAST_RETENTION.toMillis()
                  ? Finding.warning(
                      where,
                      stated
                          + ", so a sink that is down for longer needs a new load. Raise it to a day or more.",
                      "")
                  : null;
          case "retention.bytes" ->
              value.matches("\\d+")
                  ? Finding.warning(
                      where,
                      stated
                          + ", so a large transaction or a load can expire before it is applied. Set it to -1.",
                      "")
                  : null;
          default -> null;
        });
  }
}
