package io.lockstep.cli.deploy;

import static java.util.Objects.requireNonNull;

import io.lockstep.cli.terminal.CommandException;
import io.lockstep.embedded.Disk;
import java.io.IOException;
import java.io.StringReader;
import java.io.Writer;
import java.nio.channels.FileChannel;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.StandardCopyOption;
import java.nio.file.StandardOpenOption;
import java.util.Map;
import java.util.Properties;
import java.util.UUID;

/**
 * Where {@code run} keeps Kafka and Connect between starts. It belongs to one pair of databases,
 * and to one process at a time.
 */
public final class DataFolder implements AutoCloseable {
  private static final String FORMAT = "1";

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
    if (!folder.isNew()) {
      folder.properties.load(new StringReader(Disk.read(folder.file())));
      if (!FORMAT.equals(folder.properties.getProperty("format"))) {
        throw new CommandException(path + " was written by a newer release. Use that release.");
      }
    }
    return folder;
  }

  private Path file() {
    return path.resolve("stream.properties");
  }

  public Path path() {
    return path;
  }

  private boolean isNew() {
    return !Files.exists(file());
  }

  /**
   * The name of the folder's stream, which is made up at the first start so that two folders never
   * share a slot.
   */
  public String stream(String sourceId, String targetId) throws IOException {
    if (isNew()) {
      properties.putAll(
          Map.of(
              "format",
              FORMAT,
              "stream",
              "run_" + UUID.randomUUID().toString().substring(0, 8),
              "source",
              sourceId,
              "target",
              targetId));
      Path draft = path.resolve("stream.properties.new");
      try (Writer out = Files.newBufferedWriter(draft)) {
        properties.store(out, null);
      }
      Files.move(draft, file(), StandardCopyOption.ATOMIC_MOVE);
    }
    if (!sourceId.equals(properties.getProperty("source"))
        || !targetId.equals(properties.getProperty("target"))) {
      throw new CommandException(
          path + " holds the stream between two other databases. Give --data another folder.");
    }
    return requireNonNull(properties.getProperty("stream"));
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
