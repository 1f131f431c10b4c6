package io.lockstep.cli.check;

import static java.util.Objects.requireNonNullElse;
import static java.util.stream.Collectors.joining;

import io.lockstep.cli.terminal.CommandException;
import io.lockstep.cli.terminal.UserFile;
import io.lockstep.protocol.SettingNames;
import java.io.IOException;
import java.io.StringReader;
import java.nio.file.Path;
import java.util.Locale;
import java.util.Objects;
import java.util.Properties;
import java.util.Set;
import java.util.TreeSet;
import java.util.stream.Stream;
import org.apache.kafka.clients.admin.Admin;
import org.apache.kafka.clients.admin.AdminClientConfig;
import org.apache.kafka.clients.consumer.ConsumerConfig;
import org.apache.kafka.clients.producer.ProducerConfig;
import org.apache.kafka.common.KafkaException;
import org.jspecify.annotations.Nullable;

/** The settings of the Kafka client that {@code check} uses. */
public final class KafkaClient {
  private static final String OPTION = "--kafka-config";
  private static final String TIMEOUT_MILLIS = "15000";

  private KafkaClient() {}

  /** Reads the file, if there is one, and refuses what Kafka would ignore in it. */
  public static Properties settings(@Nullable String broker, @Nullable Path file)
      throws IOException {
    Properties client = new Properties();
    if (file != null) {
      try {
        client.load(new StringReader(UserFile.read(OPTION, file)));
      } catch (IllegalArgumentException e) {
        throw new CommandException(
            OPTION
                + ": a backslash in "
                + file
                + " begins an escape. Double each, or write paths with slashes.",
            e);
      }
      requireKnown(client, file);
    }
    if (broker != null) {
      client.put(AdminClientConfig.BOOTSTRAP_SERVERS_CONFIG, broker);
    } else if (!client.containsKey(AdminClientConfig.BOOTSTRAP_SERVERS_CONFIG)) {
      throw new CommandException(
          OPTION + ": " + file + " has no bootstrap.servers. Add it, or give --kafka.");
    }
    client.putIfAbsent(AdminClientConfig.REQUEST_TIMEOUT_MS_CONFIG, TIMEOUT_MILLIS);
    client.putIfAbsent(
        AdminClientConfig.DEFAULT_API_TIMEOUT_MS_CONFIG,
        client.get(AdminClientConfig.REQUEST_TIMEOUT_MS_CONFIG));
    return client;
  }

  /** The same file may serve producers, consumers and a registry, so their keys pass too. */
  private static void requireKnown(Properties client, Path file) {
    Set<String> known = new TreeSet<>(AdminClientConfig.configNames());
    known.addAll(ProducerConfig.configNames());
    known.addAll(ConsumerConfig.configNames());
    for (String key : new TreeSet<>(client.stringPropertyNames())) {
      if (!key.matches("[\\w.-]+")) {
        // Such a key may be part of a password.
        throw new CommandException(
            OPTION
                + ": "
                + file
                + " has a line that is not KEY=VALUE. End each line of a longer value with a backslash.");
      } else if (!known.contains(key)
          && !key.matches(
              "(schema\\.registry|basic\\.auth|bearer\\.auth|config\\.providers|confluent).*")) {
        throw new CommandException(
            "%s: Kafka has no setting '%s'. The nearest is %s. Correct it, or remove it."
                .formatted(OPTION, key, SettingNames.nearest(key, known)));
      }
    }
    if (client.containsKey("sasl.jaas.config")
        && !client
            .getProperty("security.protocol", "")
            .strip()
            .toUpperCase(Locale.ROOT)
            .startsWith("SASL")) {
      throw new CommandException(
          OPTION
              + ": "
              + file
              + " has sasl.jaas.config, which does nothing without security.protocol=SASL_SSL or SASL_PLAINTEXT. Add that.");
    }
  }

  static Admin open(Properties settings) {
    try {
      return Admin.create(settings);
    } catch (KafkaException e) {
      // The first cause only says that there is no client.
      throw new CommandException(
          "Kafka's client refuses its settings: "
              + Stream.iterate(
                      requireNonNullElse(e.getCause(), e), Objects::nonNull, Throwable::getCause)
                  .map(Throwable::getMessage)
                  .filter(Objects::nonNull)
                  .distinct()
                  .collect(joining(": "))
              + "\nCheck --kafka and "
              + OPTION
              + ".",
          e);
    }
  }
}
