package io.lockstep.cli.deploy;

import static java.util.Objects.requireNonNull;

import io.lockstep.cli.terminal.CommandException;
import io.lockstep.cli.terminal.Terminal;
import io.lockstep.embedded.ConnectorSpec;
import java.io.IOException;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import java.util.Set;
import java.util.TreeSet;
import java.util.function.Predicate;
import java.util.regex.Pattern;

/** How a config differs from the one that is deployed. */
public final class ConfigChanges {
  private static final Pattern SECRET_KEY =
      Pattern.compile("(?i).*(password|secret|signing|jaas|token|credential|user\\.info).*");

  /** The source's settings that keep data out of Kafka. */
  public static final Predicate<String> FILTERS =
      Pattern.compile(
              "(column|table|schema)\\.(include|exclude|mask|truncate)\\..*|snapshot\\.select\\..*|publication\\.name")
          .asMatchPredicate();

  private ConfigChanges() {}

  /** A diff of the settings that {@code keys} accepts: '-' for old values, '+' for new ones. */
  public static List<String> lines(
      ConnectorSpec deployed, ConnectorSpec wanted, Predicate<String> keys) {
    Set<String> all = new TreeSet<>(deployed.config().keySet());
    all.addAll(wanted.config().keySet());
    List<String> lines = new ArrayList<>();
    for (String key : all) {
      String before = deployed.config().get(key);
      String after = wanted.config().get(key);
      if (!key.equals("name") && keys.test(key) && !Objects.equals(before, after)) {
        Optional.ofNullable(before).ifPresent(value -> lines.add("  - " + shown(key, value)));
        Optional.ofNullable(after).ifPresent(value -> lines.add("  + " + shown(key, value)));
      }
    }
    return lines;
  }

  private static String shown(String key, String value) {
    return key.replaceFirst("(\\.with\\.salt\\.).*", "$1...")
        + "="
        + (SECRET_KEY.matcher(key).matches()
            ? "..."
            : value
                .replaceAll("(?i)(password=)[^&]*", "$1...")
                .replaceAll("(//[^:/@]*:)[^/]*@", "$1...@"));
  }

  /** Shows the changes, if there are any, and says whether they may be made. */
  public static boolean confirm(Map<String, List<String>> changes, boolean yes, Terminal terminal)
      throws IOException {
    List<String> changed =
        changes.keySet().stream()
            .filter(name -> !requireNonNull(changes.get(name)).isEmpty())
            .toList();
    for (String name : changed) {
      terminal.say("This changes connector " + name + ":");
      requireNonNull(changes.get(name)).forEach(terminal::say);
    }
    if (changed.isEmpty() || yes || terminal.confirm("Make these changes?")) {
      return true;
    }
    terminal.say("Nothing was changed. Repeat the settings that are to stay, or pass --yes.");
    return false;
  }

  /** A second deploy changes a stream's settings, but never points it at other databases. */
  public static void requireSame(ConnectorSpec deployed, ConnectorSpec wanted, String... keys) {
    for (String key : keys) {
      if (!deployed
          .config()
          .getOrDefault(key, "")
          .replaceFirst("\\?.*", "")
          .equals(wanted.config().getOrDefault(key, "").replaceFirst("\\?.*", ""))) {
        throw new CommandException(
            "Connector "
                + deployed
                + " exists with another "
                + key
                + ". Give this stream another name with --stream, or run lockstep remove first.");
      }
    }
  }
}
