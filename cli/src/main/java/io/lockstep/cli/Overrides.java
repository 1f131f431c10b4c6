package io.lockstep.cli;

import io.lockstep.cli.terminal.CommandException;
import io.lockstep.embedded.ConnectorSpec;
import io.lockstep.postgres.jdbc.ConnectionInfo;
import io.lockstep.sink.config.SinkConfigValidator;
import io.lockstep.source.config.SourceConfigValidator;
import java.util.LinkedHashMap;
import java.util.Map;
import java.util.function.UnaryOperator;
import picocli.CommandLine;

/** The options that change the recommended configs. */
final class Overrides {
  @CommandLine.Option(
      names = "--source-set",
      paramLabel = "KEY=VALUE",
      description = "A setting of the source connector, such as table.include.list=public.orders.")
  Map<String, String> source = new LinkedHashMap<>();

  @CommandLine.Option(
      names = "--sink-set",
      paramLabel = "KEY=VALUE",
      description = "A setting of the sink connector, such as apply.workers=8.")
  Map<String, String> sink = new LinkedHashMap<>();

  /** The recommended source connector, with these settings. */
  ConnectorSpec source(String stream, ConnectionInfo database) {
    return onSource(ConnectorSpec.source(stream, database));
  }

  ConnectorSpec sink(String stream, ConnectionInfo database) {
    return onSink(ConnectorSpec.sink(stream, database));
  }

  ConnectorSpec onSource(ConnectorSpec connector) {
    return with(connector, source, SourceConfigValidator::unknown, "--source-set");
  }

  ConnectorSpec onSink(ConnectorSpec connector) {
    return with(connector, sink, SinkConfigValidator::unknown, "--sink-set");
  }

  /**
   * Applies the settings, and refuses unknown keys. Keys are trimmed; a value is trimmed only if
   * its key ends with a space, as in "key = value".
   */
  private static ConnectorSpec with(
      ConnectorSpec connector,
      Map<String, String> settings,
      UnaryOperator<Map<String, String>> unknown,
      String option) {
    Map<String, String> given = new LinkedHashMap<>();
    settings.forEach(
        (key, value) ->
            given.put(key.strip(), key.equals(key.stripTrailing()) ? value : value.strip()));
    Map<String, String> config = new LinkedHashMap<>(connector.config());
    config.putAll(given);
    Map<String, String> problems = unknown.apply(config);
    problems.keySet().retainAll(given.keySet());
    if (!problems.isEmpty()) {
      throw new CommandException(option + ": " + String.join(" ", problems.values()));
    }
    return new ConnectorSpec(connector.name(), config);
  }
}
