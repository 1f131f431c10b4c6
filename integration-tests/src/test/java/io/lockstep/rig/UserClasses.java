package io.lockstep.rig;

import io.debezium.jdbc.JdbcConfiguration;
import io.debezium.jdbc.JdbcConnection;
import io.debezium.spi.converter.CustomConverter;
import io.debezium.spi.converter.RelationalColumn;
import io.lockstep.embedded.Disk;
import io.lockstep.embedded.Installation;
import java.io.IOException;
import java.io.InputStream;
import java.io.UncheckedIOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.sql.Connection;
import java.sql.SQLException;
import java.util.List;
import java.util.Properties;
import java.util.jar.JarOutputStream;
import java.util.zip.ZipEntry;
import org.apache.kafka.connect.data.SchemaBuilder;
import org.postgresql.Driver;

/** Classes such as users add to a connector's folder. */
public final class UserClasses {
  /** A custom converter that puts its setting {@code prefix} before each uuid. */
  public static final class Uuids implements CustomConverter<SchemaBuilder, RelationalColumn> {
    private String prefix;

    @Override
    public void configure(Properties settings) {
      prefix = settings.getProperty("prefix");
    }

    @Override
    public void converterFor(
        RelationalColumn column, ConverterRegistration<SchemaBuilder> registration) {
      if (column.typeName().equals("uuid")) {
        registration.register(
            SchemaBuilder.string().name("urn"), value -> value == null ? null : prefix + value);
      }
    }
  }

  /** A connection factory that knows the password, where the config has it backwards. */
  public static final class Connections implements JdbcConnection.ConnectionFactory {
    @Override
    public Connection connect(JdbcConfiguration config) throws SQLException {
      Properties properties = config.asProperties();
      properties.put("password", new StringBuilder(config.getPassword()).reverse().toString());
      return new Driver()
          .connect(
              "jdbc:postgresql://%s:%s/%s"
                  .formatted(config.getHostname(), config.getPortAsString(), config.getDatabase()),
              properties);
    }
  }

  private static boolean addedToDebezium;

  private UserClasses() {}

  /** Adds them to our source's folder among these plugins, and to Debezium's. */
  static synchronized Path addTo(Path plugins) {
    write(
        Disk.list(plugins).stream()
            .filter(folder -> folder.toString().contains("-source-"))
            .findAny()
            .orElseThrow()
            .resolve("lib"));
    if (!addedToDebezium) {
      write(Installation.resolve("integration-tests/target/peers/debezium-connector-postgres"));
      addedToDebezium = true;
    }
    return plugins;
  }

  private static void write(Path folder) {
    try (JarOutputStream jar =
        new JarOutputStream(Files.newOutputStream(folder.resolve("user.jar")))) {
      for (Class<?> type : List.of(UserClasses.class, Uuids.class, Connections.class)) {
        String name = type.getName().replace('.', '/') + ".class";
        jar.putNextEntry(new ZipEntry(name));
        try (InputStream in = type.getClassLoader().getResourceAsStream(name)) {
          in.transferTo(jar);
        }
      }
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
  }
}
