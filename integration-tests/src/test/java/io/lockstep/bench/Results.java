package io.lockstep.bench;

import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;

/** Every figure of one benchmark run, by workload, entrant and measure. */
final class Results {
  record Key(String workload, String entrant, String measure) {}

  private final Map<Key, List<Double>> samples = new LinkedHashMap<>();

  void add(String workload, String entrant, String measure, double value) {
    samples
        .computeIfAbsent(new Key(workload, entrant, measure), unused -> new ArrayList<>())
        .add(value);
  }

  Set<Key> keys() {
    return samples.keySet();
  }

  List<Double> sorted(Key key) {
    return samples.getOrDefault(key, List.of()).stream().sorted().toList();
  }

  /** The median, or NaN if this was not measured. */
  double median(String workload, String entrant, String measure) {
    List<Double> values = sorted(new Key(workload, entrant, measure));
    return values.isEmpty()
        ? Double.NaN
        : (values.get(values.size() / 2) + values.get((values.size() - 1) / 2)) / 2;
  }
}
