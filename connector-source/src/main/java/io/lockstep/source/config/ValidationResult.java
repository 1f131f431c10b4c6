package io.lockstep.source.config;

import static java.util.stream.Collectors.joining;

import java.util.ArrayList;
import java.util.Collection;
import java.util.LinkedHashMap;
import java.util.Map;
import org.apache.kafka.common.config.Config;
import org.apache.kafka.common.config.ConfigValue;
import org.apache.kafka.connect.errors.ConnectException;

/** A config's validation errors, each under the setting that fixes it. */
public final class ValidationResult {
  private final Map<String, ConfigValue> values = new LinkedHashMap<>();

  ValidationResult(Collection<ConfigValue> checked) {
    checked.forEach(value -> values.put(value.name(), value));
  }

  public void add(String key, String problem) {
    values.computeIfAbsent(key, ConfigValue::new).addErrorMessage(problem);
  }

  public boolean isEmpty() {
    return values.values().stream().allMatch(value -> value.errorMessages().isEmpty());
  }

  public Config toConfig() {
    // Connect fails to report any problem if a defined setting has no value here.
    SourceConfigDef.definition()
        .names()
        .forEach(key -> values.computeIfAbsent(key, ConfigValue::new));
    return new Config(new ArrayList<>(values.values()));
  }

  public void throwIfAny() {
    if (!isEmpty()) {
      throw new ConnectException(
          values.values().stream()
              .flatMap(
                  value ->
                      value.errorMessages().stream().map(problem -> value.name() + ": " + problem))
              .collect(joining("\n")));
    }
  }
}
