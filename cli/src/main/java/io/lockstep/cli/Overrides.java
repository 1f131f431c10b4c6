package io.lockstep.cli;

import io.lockstep.embedded.Connector;
import java.util.LinkedHashMap;
import java.util.Map;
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

  Connector onSource(Connector connector) {
    return with(connector, source);
  }

  Connector onSink(Connector connector) {
    return with(connector, sink);
  }

  private static Connector with(Connector connector, Map<String, String> settings) {
    Map<String, String> config = new LinkedHashMap<>(connector.config());
    config.putAll(settings);
    return new Connector(connector.name(), config);
  }
}
