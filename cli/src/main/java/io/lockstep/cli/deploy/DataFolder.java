package io.lockstep.cli.deploy;

import static java.util.Objects.requireNonNull;

import io.lockstep.cli.terminal.CommandException;
import io.lockstep.embedded.Disk;
import java.io.IOException;
import java.io.StringReader;
import java.io.UncheckedIOException;
import java.io.Writer;
import java.nio.channels.FileChannel;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.StandardCopyOption;
import java.nio.file.StandardOpenOption;
import java.util.Map;
import java.util.Optional;
import java.util.Properties;
import java.util.UUID;
import org.jspecify.annotations.Nullable;

/**
 * Where {@code run} keeps Kafka and Connect between starts. It belongs to one pair of databases,
 * and to one process at a time.
 */
public final class DataFolder implements AutoCloseable {
  private static final String FORMAT = "1";
  private static final String PROPERTIES = "stream.properties";
  private static final String URL = "connect.url";

  private final Path path;
  private final FileChannel lock;
  private final Properties properties = new Properties();

  private DataFolder(Path path, FileChannel lock) {
    this.path = path;
    this.lock = lock;
  }

  /** Creates the folder if need be, and locks it. */
  public static DataFolder open(Path given) throws IOException {
    Path path = given.toAbsolutePath().normalize();
    if (!Files.exists(path.resolve("lock")) && !Disk.list(path).isEmpty()) {
      throw new CommandException(
          path + " has other files in it. Give --data a new or empty folder.");
    }
    Disk.restrict(path);
    DataFolder folder =
        new DataFolder(
            path,
            FileChannel.open(
                path.resolve("lock"), StandardOpenOption.CREATE, StandardOpenOption.WRITE));
    if (folder.lock.tryLock() == null) {
      throw new CommandException(
          "Another lockstep run is using " + path + ". Stop it, or give --data another folder.");
    }
    Files.deleteIfExists(path.resolve(URL));
    if (!folder.isNew()) {
      folder.properties.load(new StringReader(Disk.read(folder.file())));
      if (!FORMAT.equals(folder.properties.getProperty("format"))) {
        throw new CommandException(path + " was written by a newer release. Use that release.");
      }
    }
    return folder;
  }

  private Path file() {
    return path.resolve(PROPERTIES);
  }

  public Path path() {
    return path;
  }

  public boolean isNew() {
    return !Files.exists(file());
  }

  /** Whether the ids are those of the folder's source and target. */
  public boolean isBetween(String sourceId, String targetId) {
    return sourceId.equals(properties.getProperty("source"))
        && targetId.equals(properties.getProperty("target"));
  }

  /** The name of the folder's stream. A new folder makes one up, so that two never share a slot. */
  public String stream() {
    return properties
        .computeIfAbsent("stream", unused -> "run_" + UUID.randomUUID().toString().substring(0, 8))
        .toString();
  }

  public void save(String stream, String sourceId, String targetId) throws IOException {
    properties.putAll(
        Map.of("format", FORMAT, "stream", stream, "source", sourceId, "target", targetId));
    Path draft = path.resolve("stream.properties.new");
    try (Writer out = Files.newBufferedWriter(draft)) {
      properties.store(out, null);
    }
    Files.move(draft, file(), StandardCopyOption.ATOMIC_MOVE);
  }

  /**
   * A folder as another command finds it.
   *
   * @param connect the URL of its Connect, if {@code run} is running
   */
  public record Found(Path path, String stream, @Nullable String connect) {}

  public static Optional<Found> find(Path given) {
    Path path = given.toAbsolutePath().normalize();
    if (!Files.exists(path.resolve(PROPERTIES))) {
      return Optional.empty();
    }
    try (FileChannel lock = FileChannel.open(path.resolve("lock"), StandardOpenOption.READ)) {
      Properties properties = new Properties();
      properties.load(new StringReader(Disk.read(path.resolve(PROPERTIES))));
      boolean running = lock.tryLock(0, Long.MAX_VALUE, true) == null;
      if (running && !Files.exists(path.resolve(URL))) {
        throw new CommandException(
            "lockstep run is still starting in " + path + ". Try again in a moment.");
      }
      return Optional.of(
          new Found(
              path,
              requireNonNull(properties.getProperty("stream")),
              running ? Disk.read(path.resolve(URL)).strip() : null));
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
  }

  /** Tells other commands where Connect is. */
  public void publish(String url) throws IOException {
    Files.move(
        Disk.write(path.resolve(URL + ".new"), url + "\n"),
        path.resolve(URL),
        StandardCopyOption.ATOMIC_MOVE);
  }

  /** The stream's schema.signing.key, which is made up when it is first asked for. */
  public String signingKey() throws IOException {
    Path file = path.resolve("signing.key");
    if (!Files.exists(file)) {
      Files.move(
          Disk.write(path.resolve("signing.key.new"), SchemaChoice.newKey()),
          file,
          StandardCopyOption.ATOMIC_MOVE);
    }
    return Disk.read(file).strip();
  }

  @Override
  public void close() throws IOException {
    lock.close();
  }
}
