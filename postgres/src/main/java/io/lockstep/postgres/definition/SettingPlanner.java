package io.lockstep.postgres.definition;

import java.util.List;
import java.util.Optional;
import java.util.stream.Stream;

/** Plans what one statement sets and another resets. An owner is never reset. */
final class SettingPlanner implements KindPlanner {
  @Override
  public List<String> create(SchemaObject setting, Context context) {
    return List.of(setting.get("set"));
  }

  @Override
  public List<String> drop(SchemaObject setting) {
    return Stream.ofNullable(setting.find("reset")).toList();
  }

  @Override
  public Optional<List<String>> alter(SchemaObject from, SchemaObject to) {
    return to.kind() == ObjectKind.PRIVILEGE
        ? Optional.empty()
        : Optional.of(List.of(to.get("set")));
  }
}
