package io.lockstep.embedded;

import static java.util.Objects.requireNonNull;

import io.lockstep.postgres.jdbc.ConnectionInfo;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.attribute.PosixFilePermissions;
import java.sql.SQLException;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.UUID;
import org.jspecify.annotations.Nullable;

/** A PostgreSQL server with logical decoding. Under root it runs as {@code nobody}. */
public final class EmbeddedPostgres implements AutoCloseable {
  private static final String SUPERUSER = "postgres";
  private static final boolean ROOT = "root".equals(System.getProperty("user.name"));

  private final Path bin;
  private final Path folder;
  private final Map<String, String> settings;
  private final int port;
  private final String password;
  private @Nullable ChildProcess server;

  private EmbeddedPostgres(
      Path bin, Path folder, Map<String, String> settings, int port, String password) {
    this.password = password;
    this.port = port;
    this.bin = bin;
    this.folder = folder;
    this.settings = settings;
  }

  /** Makes a cluster in a new folder, and starts it. */
  public static EmbeddedPostgres create(Path bin, Path folder, Map<String, String> settings) {
    EmbeddedPostgres server =
        new EmbeddedPostgres(
            bin, folder, settings, ChildProcess.freePort(), UUID.randomUUID().toString());
    server.initialise();
    server.start();
    return server;
  }

  /**
   * Makes a cluster with the same settings and password, for a standby or an upgrade. It is not
   * started.
   */
  public EmbeddedPostgres twin(Path otherBin, Path otherFolder, int otherPort) {
    EmbeddedPostgres twin =
        new EmbeddedPostgres(otherBin, otherFolder, settings, otherPort, password);
    twin.initialise();
    return twin;
  }

  private void initialise() {
    Path passwordFile = Disk.write(folder.resolve("password"), password);
    Disk.unchecked(
        () -> Files.setPosixFilePermissions(folder, PosixFilePermissions.fromString("rwx------")));
    handOver(folder);
    handOver(passwordFile);
    launch(
            List.of(
                bin.resolve("initdb").toString(),
                "-D",
                data().toString(),
                "-U",
                SUPERUSER,
                "--pwfile",
                passwordFile.toString(),
                "-A",
                "scram-sha-256",
                "-E",
                "UTF8",
                "--locale=C",
                "--no-sync"))
        .awaitSuccess();
  }

  /** Gives a file to the user that the server runs as. */
  public static void handOver(Path path) {
    if (ROOT) {
      Disk.unchecked(
          () ->
              Files.setOwner(
                  path,
                  path.getFileSystem()
                      .getUserPrincipalLookupService()
                      .lookupPrincipalByName("nobody")));
    }
  }

  /** Runs a command as the server's user, and waits for it. */
  public void run(String... command) {
    launch(List.of(command)).awaitSuccess();
  }

  private ChildProcess launch(List<String> command) {
    List<String> all =
        new ArrayList<>(
            ROOT
                ? List.of("setpriv", "--reuid=nobody", "--regid=65534", "--clear-groups")
                : List.of());
    all.addAll(command);
    return ChildProcess.start(
        "PostgreSQL", all, Map.of("LC_ALL", "C"), folder.resolve("postgres.log"), "QUIT");
  }

  public Path data() {
    return folder.resolve("data");
  }

  public void start() {
    Map<String, String> all =
        new LinkedHashMap<>(
            Map.of(
                "port",
                Integer.toString(port),
                "listen_addresses",
                "127.0.0.1",
                "unix_socket_directories",
                "",
                "wal_level",
                "logical",
                "max_replication_slots",
                "40",
                "max_wal_senders",
                "40",
                "max_connections",
                "200"));
    all.putAll(settings);
    List<String> command =
        new ArrayList<>(List.of(bin.resolve("postgres").toString(), "-D", data().toString()));
    all.forEach((key, value) -> command.addAll(List.of("-c", key + "=" + value)));
    server = launch(command);
    server.awaitReady(this::answers);
  }

  private boolean answers() {
    try {
      admin().connect().close();
      return true;
    } catch (SQLException e) {
      return false;
    }
  }

  /** The superuser's connection to the database {@code postgres}. */
  public ConnectionInfo admin() {
    return new ConnectionInfo("127.0.0.1", port, "postgres", SUPERUSER, password, Map.of());
  }

  public ChildProcess process() {
    return requireNonNull(server);
  }

  /** Shuts the server down cleanly. */
  public void stop() {
    run(bin.resolve("pg_ctl").toString(), "stop", "-D", data().toString());
  }

  /** Ends the server with no checkpoint, so that its next start is a crash recovery. */
  public void crash() {
    if (server != null) {
      server.stop("QUIT");
    }
  }

  @Override
  public void close() {
    crash();
  }
}
