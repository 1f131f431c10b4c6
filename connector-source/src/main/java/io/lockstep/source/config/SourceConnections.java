package io.lockstep.source.config;

import static java.util.Objects.requireNonNull;

import io.debezium.config.Configuration;
import io.debezium.connector.postgresql.PostgresConnectorConfig;
import io.debezium.jdbc.JdbcConfiguration;
import io.debezium.jdbc.JdbcConnection;
import io.debezium.util.Strings;
import io.lockstep.postgres.jdbc.PostgresUrl;
import io.lockstep.postgres.jdbc.Sessions;
import java.util.Properties;
import java.util.regex.Pattern;
import org.apache.kafka.connect.errors.ConnectException;

/**
 * How connections to the source are made, from the {@code database.} and {@code driver.} settings.
 */
public record SourceConnections(PostgresConnectorConfig debezium) {
  static final String FACTORY = "database.connection.factory.class";

  /** One of {@code database.initial.statements}, in which a doubled semicolon stands for one. */
  private static final Pattern STATEMENT = Pattern.compile("(?:[^;]++|;;)++");

  /**
   * Lockstep's sessions. Their commits wait for no synchronous standby, since that may be this
   * connector.
   */
  Sessions sessions() {
    Properties properties = properties();
    String statements = properties.getProperty(JdbcConfiguration.ON_CONNECT_STATEMENTS.name(), "");
    return new Sessions(
        url(),
        properties,
        "SET DateStyle = 'ISO, YMD'; SET lock_timeout = 0; SET synchronous_commit = local",
        new Sessions.Hooks(
            Strings.isNullOrBlank(debezium.getJdbcConfig().getConnectionFactoryClassName())
                ? Sessions.Hooks.NONE.driver()
                : (url, all) -> factory().connect(withHostsApart(all)),
            STATEMENT
                .matcher(statements)
                .results()
                .map(found -> found.group().replace(";;", ";"))
                .filter(sql -> !sql.isBlank())
                .toList()));
  }

  /** The settings for a connection that Debezium's own classes make. */
  public JdbcConfiguration forDebezium() {
    return withHostsApart(Sessions.withPrimary(url(), properties()));
  }

  /**
   * Debezium puts the port after the host name, so of several hosts only the last may lack its own.
   */
  private JdbcConfiguration withHostsApart(Properties properties) {
    String hosts = requireNonNull(PostgresUrl.parse(url()).orElseThrow().hosts());
    int colon = hosts.lastIndexOf(':');
    return JdbcConfiguration.adapt(
        Configuration.from(properties)
            .edit()
            .with(JdbcConfiguration.HOSTNAME, hosts.substring(0, colon))
            .with(JdbcConfiguration.PORT, hosts.substring(colon + 1))
            .build());
  }

  private JdbcConnection.ConnectionFactory factory() {
    JdbcConfiguration given = debezium.getJdbcConfig();
    try {
      return given.getInstance(
          JdbcConfiguration.CONNECTION_FACTORY_CLASS, JdbcConnection.ConnectionFactory.class);
    } catch (RuntimeException e) {
      throw new ConnectException(
          "%s names %s, which cannot be loaded. Put its jar in the source plugin's folder lib, and restart the worker."
              .formatted(FACTORY, given.getConnectionFactoryClassName()),
          e);
    }
  }

  private Properties properties() {
    Properties properties = debezium.getJdbcConfig().asProperties();
    properties.putIfAbsent("ApplicationName", "lockstep source");
    properties.putIfAbsent("loginTimeout", "20");
    properties.putIfAbsent("socketTimeout", "75");
    return properties;
  }

  private String url() {
    JdbcConfiguration given = debezium.getJdbcConfig();
    return PostgresUrl.of(
        given.getHostname(), given.getString("port", "5432"), debezium.databaseName());
  }
}
