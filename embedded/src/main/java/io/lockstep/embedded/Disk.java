package io.lockstep.embedded;

import static java.nio.charset.StandardCharsets.UTF_8;
import static java.util.Objects.requireNonNull;

import java.io.IOException;
import java.io.OutputStream;
import java.io.UncheckedIOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.attribute.PosixFilePermissions;
import java.util.List;
import java.util.Map;
import java.util.Properties;
import java.util.stream.Stream;
import java.util.zip.ZipEntry;
import java.util.zip.ZipFile;

/** File operations whose failure nobody can recover from. */
public final class Disk {
  /** Work that may fail on I/O. */
  interface Action<T> {
    T run() throws IOException;
  }

  private Disk() {}

  static <T> T unchecked(Action<T> action) {
    try {
      return action.run();
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
  }

  /** A new folder that another user may pass through, since PostgreSQL will not run as root. */
  public static Path temporary(String prefix) {
    return unchecked(
        () ->
            Files.setPosixFilePermissions(
                Files.createTempDirectory(prefix), PosixFilePermissions.fromString("rwx--x--x")));
  }

  /** Creates a folder if need be, and lets only its owner use it. */
  public static void restrict(Path folder) {
    unchecked(
        () ->
            Files.setPosixFilePermissions(
                Files.createDirectories(folder), PosixFilePermissions.fromString("rwx------")));
  }

  public static Path write(Path file, String text) {
    return unchecked(
        () -> {
          Files.createDirectories(requireNonNull(file.getParent()));
          return Files.writeString(file, text);
        });
  }

  static Path writeProperties(Path file, Map<String, String> settings) {
    Properties properties = new Properties();
    properties.putAll(settings);
    return unchecked(
        () -> {
          Files.createDirectories(requireNonNull(file.getParent()));
          try (OutputStream out = Files.newOutputStream(file)) {
            properties.store(out, null);
          }
          return file;
        });
  }

  public static String read(Path file) {
    return unchecked(() -> new String(Files.readAllBytes(file), UTF_8));
  }

  /** A folder's entries by name, or none if there is no such folder. */
  public static List<Path> list(Path folder) {
    return !Files.isDirectory(folder)
        ? List.of()
        : unchecked(
            () -> {
              try (Stream<Path> entries = Files.list(folder)) {
                return entries.sorted().toList();
              }
            });
  }

  public static void delete(Path path) {
    if (!Files.isSymbolicLink(path)) {
      list(path).forEach(Disk::delete);
    }
    unchecked(() -> Files.deleteIfExists(path));
  }

  public static void unzip(Path archive, Path folder) {
    unchecked(
        () -> {
          try (ZipFile zip = new ZipFile(archive.toFile())) {
            for (ZipEntry entry : zip.stream().filter(each -> !each.isDirectory()).toList()) {
              Files.copy(zip.getInputStream(entry), inside(folder, entry.getName()));
            }
          }
          return folder;
        });
  }

  /** Resolves an archive's entry, which must lie inside the folder, and creates its parents. */
  static Path inside(Path folder, String entry) throws IOException {
    Path file = folder.resolve(entry).normalize();
    if (!file.startsWith(folder.normalize())) {
      throw new IOException("The archive's entry " + entry + " lies outside its folder");
    }
    Files.createDirectories(requireNonNull(file.getParent()));
    return file;
  }
}
