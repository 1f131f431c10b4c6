package io.lockstep.embedded;

import static java.nio.charset.StandardCharsets.UTF_8;
import static java.util.Objects.requireNonNullElse;

import io.lockstep.postgres.jdbc.Sessions;
import java.io.BufferedInputStream;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.attribute.PosixFilePermissions;
import java.util.Arrays;
import java.util.Comparator;
import java.util.Optional;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import java.util.stream.Stream;
import java.util.zip.ZipFile;
import org.apache.commons.compress.archivers.tar.TarArchiveEntry;
import org.apache.commons.compress.archivers.tar.TarArchiveInputStream;
import org.tukaani.xz.XZInputStream;

/** Finds the programs of a PostgreSQL server. */
public final class PostgresBinaries {

  private static final String BUNDLED = "18";

  private PostgresBinaries() {}

  /**
   * The {@code bin} folder that {@code -Dlockstep.postgres} asks for: 14 or 18 for Maven's
   * binaries, or a path. By default it is the newest installed one, or else Maven's 18.
   *
   * @param scratch where Maven's binaries are unpacked
   */
  public static Path find(Path scratch) {
    return find(scratch, Sessions.OLDEST_VERSION);
  }

  /** The same, where an installed one counts only from that major version on. */
  public static Path find(Path scratch, int oldest) {
    String wanted = System.getProperty("lockstep.postgres", "");
    if (wanted.isEmpty()) {
      return installed(oldest).orElseGet(() -> unpack(BUNDLED, scratch));
    }
    return wanted.matches("[\\d.]+") ? unpack(wanted, scratch) : Path.of(wanted);
  }

  private static Optional<Path> installed(int oldest) {
    Stream<Path> onPath =
        Arrays.stream(requireNonNullElse(System.getenv("PATH"), "").split(":", -1)).map(Path::of);
    Stream<Path> packaged =
        Stream.of("/usr/lib/postgresql", "/usr", "/opt/homebrew/opt")
            .flatMap(folder -> Disk.list(Path.of(folder)).stream())
            .map(folder -> folder.resolve("bin"));
    return Stream.concat(onPath, packaged)
        .filter(
            bin ->
                Files.isExecutable(bin.resolve("postgres"))
                    && Files.isExecutable(bin.resolve("initdb"))
                    && major(bin) >= oldest)
        .max(Comparator.comparingInt(PostgresBinaries::major));
  }

  private static int major(Path bin) {
    String version =
        Disk.unchecked(
            () ->
                new String(
                    new ProcessBuilder(bin.resolve("postgres").toString(), "--version")
                        .start()
                        .getInputStream()
                        .readAllBytes(),
                    UTF_8));
    Matcher number = Pattern.compile("\\d+").matcher(version);
    return number.find() ? Integer.parseInt(number.group()) : 0;
  }

  /** The {@code bin} folder of one of Maven's builds, which is unpacked in {@code scratch}. */
  public static synchronized Path unpack(String version, Path scratch) {
    Path folder = scratch.resolve("postgres-" + version);
    return Files.exists(folder)
        ? folder.resolve("bin")
        : Disk.unchecked(
            () -> {
              try (ZipFile jar =
                      new ZipFile(
                          Installation.resolve("embedded/target/postgres/" + version + ".jar")
                              .toFile());
                  TarArchiveInputStream tar =
                      new TarArchiveInputStream(
                          new XZInputStream(
                              new BufferedInputStream(
                                  jar.getInputStream(
                                      jar.stream()
                                          .filter(entry -> entry.getName().endsWith(".txz"))
                                          .findFirst()
                                          .orElseThrow()))))) {
                for (TarArchiveEntry entry = tar.getNextEntry();
                    entry != null;
                    entry = tar.getNextEntry()) {
                  if (entry.isSymbolicLink()) {
                    Files.createSymbolicLink(
                        Disk.inside(folder, entry.getName()), Path.of(entry.getLinkName()));
                  } else if (!entry.isDirectory()) {
                    Path file = Disk.inside(folder, entry.getName());
                    Files.copy(tar, file);
                    Files.setPosixFilePermissions(
                        file, PosixFilePermissions.fromString("rwxr-xr-x"));
                  }
                }
              }
              return folder.resolve("bin");
            });
  }
}
