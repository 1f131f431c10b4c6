package io.lockstep.protocol;

import static java.util.Objects.requireNonNullElse;

import java.util.Collection;
import java.util.Collections;
import java.util.Comparator;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Set;
import java.util.TreeMap;
import java.util.TreeSet;
import java.util.regex.Pattern;
import java.util.stream.IntStream;

/** Finds the settings that nothing would read, since a misspelt filter would let data through. */
public final class SettingNames {
  private static final List<String> CONNECT =
      List.of(
          "name",
          "connector.class",
          "task.class",
          "tasks.max",
          "key.converter",
          "value.converter",
          "header.converter",
          "transforms",
          "predicates",
          "config.action.reload",
          "config.providers",
          "errors.retry.timeout",
          "errors.retry.delay.max.ms",
          "errors.tolerance",
          "errors.log.enable",
          "errors.log.include.messages",
          "topics",
          "topics.regex",
          "exactly.once.support",
          "transaction.boundary",
          "offsets.storage.topic");

  /** What Connect and its distributions pass on to clients and other plugins. */
  private static final Pattern CONNECT_PREFIXED =
      Pattern.compile(
          "(connector|tasks|(key|value|header)\\.converter|transforms|predicates|(producer|consumer|admin)\\.override|topic\\.creation"
              + "|errors\\.deadletterqueue|transaction\\.boundary|config\\.providers|confluent|principal)\\..+");

  private static final int LONGEST_COMPARED = 200;

  private SettingNames() {}

  /**
   * The problem with each key that is neither Connect's nor a connector's.
   *
   * @param own the connector's settings
   * @param patterned the connector's other keys, such as those with a prefix
   */
  public static Map<String, String> unknown(
      Collection<String> given, Collection<String> own, Pattern patterned) {
    Set<String> known = new TreeSet<>(CONNECT);
    known.addAll(own);
    Map<String, String> problems = new TreeMap<>();
    for (String key : given) {
      if (!known.contains(key)
          && !CONNECT_PREFIXED.matcher(key).matches()
          && !patterned.matcher(key).matches()) {
        problems.put(
            key,
            "There is no setting '%s'. The nearest is %s. Correct it, or remove it."
                .formatted(key, nearest(key, known)));
      }
    }
    return problems;
  }

  /**
   * The settings that ask for something, and that a mode with only these {@code honoured} keys
   * would ignore or be harmed by: a connector's own that do not have their default, and Connect's
   * transforms.
   */
  public static List<String> unused(
      Map<String, String> given, Map<String, Object> defaults, Pattern honoured) {
    Set<String> others = unknown(given.keySet(), List.of(), honoured).keySet();
    return given.keySet().stream()
        .filter(key -> others.contains(key) || key.equals("transforms"))
        .filter(
            key -> {
              String value = requireNonNullElse(given.get(key), "").strip();
              return !value.isEmpty() && !value.equalsIgnoreCase(String.valueOf(defaults.get(key)));
            })
        .toList();
  }

  /** The name with the smallest edit distance from {@code given}. */
  public static String nearest(String given, Collection<String> names) {
    String typed =
        given.substring(0, Math.min(given.length(), LONGEST_COMPARED)).toLowerCase(Locale.ROOT);
    return Collections.min(
        names, Comparator.comparingInt(name -> distance(typed, name.toLowerCase(Locale.ROOT))));
  }

  private static int distance(String from, String to) {
    int[] costs = IntStream.rangeClosed(0, to.length()).toArray();
    for (int i = 1; i <= from.length(); i++) {
      int diagonal = costs[0];
      costs[0] = i;
      for (int j = 1; j <= to.length(); j++) {
        int replaced = diagonal + (from.charAt(i - 1) == to.charAt(j - 1) ? 0 : 1);
        diagonal = costs[j];
        costs[j] = Math.min(replaced, 1 + Math.min(costs[j], costs[j - 1]));
      }
    }
    return costs[to.length()];
  }
}
