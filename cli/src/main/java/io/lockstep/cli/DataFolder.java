package io.lockstep.cli;

import static java.util.Objects.requireNonNull;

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
final class DataFolder implements AutoCloseable {
  private static final String FORMAT = "1";

  private final Path path;
  private final FileChannel lock;
  private final Properties facts = new Properties();

  DataFolder(Path path) throws IOException {
    this.path = path.toAbsolutePath().normalize();
    if (!Files.exists(this.path.resolve("lock")) && !Disk.list(this.path).isEmpty()) {
      throw new IllegalStateException(
          this.path + " has other files in it. Give --data a new or empty folder.");
    }
    Disk.restrict(this.path);

    lock =
        FileChannel.open(
            this.path.resolve("lock"), StandardOpenOption.CREATE, StandardOpenOption.WRITE);
    if (lock.tryLock() == null) {
      throw new IllegalStateException(
          "Another lockstep run is using "
              + this.path
              + ". Stop it, or give --data another folder.");
    }
    if (!isNew()) {
      facts.load(new StringReader(Disk.read(file())));
      if (!FORMAT.equals(facts.getProperty("format"))) {
        throw new IllegalStateException(
            this.path + " was written by a newer release. Use that release.");
      }
    }
  }

  private Path file() {
    return path.resolve("stream.properties");
  }

  Path path() {
    return path;
  }

  boolean isNew() {
    return !Files.exists(file());
  }

  /**
   * The name of the folder's stream, which is made up at the first start so that two folders never
   * share a slot.
   */
  String stream(String sourceId, String targetId) throws IOException {
    if (isNew()) {
      facts.putAll(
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
        facts.store(out, null);
      }
      Files.move(draft, file(), StandardCopyOption.ATOMIC_MOVE);
    }
    if (!sourceId.equals(facts.getProperty("source"))
        || !targetId.equals(facts.getProperty("target"))) {
      throw new IllegalStateException(
          path + " holds the stream between two other databases. Give --data another folder.");
    }
    return requireNonNull(facts.getProperty("stream"));
  }

  @Override
  public void close() throws IOException {
    lock.close();
  }
}
