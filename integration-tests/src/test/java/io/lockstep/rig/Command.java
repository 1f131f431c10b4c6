package io.lockstep.rig;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;

import io.lockstep.embedded.Disk;
import io.lockstep.embedded.Installation;
import io.lockstep.postgres.jdbc.ConnectionInfo;
import java.io.IOException;
import java.io.OutputStream;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.concurrent.TimeUnit;

/** One run of the built {@code lockstep} command, as a process of its own. */
public final class Command implements AutoCloseable {
  private final Process process;
  private final Path output;

  /** Starts the command, with {@code input} on its standard input. */
  public Command(Map<String, String> environment, String input, String... arguments)
      throws IOException {
    this(built(Installation.resolve("."), arguments), environment, input);
  }

  /** The command of a checkout that is built. */
  public static ProcessBuilder built(Path home, String... arguments) {
    List<String> command =
        new ArrayList<>(
            List.of(
                Path.of(System.getProperty("java.home"), "bin", "java").toString(),
                "-XX:TieredStopAtLevel=1",
                "-XX:+UseSerialGC",
                "-Dlockstep.home=" + home,
                "-cp",
                home.resolve("cli/target/classes") + ":" + home.resolve("cli/target/lib") + "/*",
                "io.lockstep.cli.Lockstep"));
    command.addAll(List.of(arguments));
    return new ProcessBuilder(command);
  }

  /** Starts another copy of the command. */
  public Command(ProcessBuilder builder, Map<String, String> environment, String input)
      throws IOException {
    output = Files.createTempFile("lockstep-command", ".log");
    builder
        .redirectErrorStream(true)
        .redirectOutput(output.toFile())
        .environment()
        .putAll(environment);
    if (builder.command().stream().anyMatch(word -> word.matches("run|exec \\S+ (run|demo).*"))) {
      // The servers that it starts do not live long enough to gain from the optimising compiler.
      builder.environment().put("JDK_JAVA_OPTIONS", "-XX:TieredStopAtLevel=1");
    }
    process = builder.start();
    try (OutputStream in = process.getOutputStream()) {
      in.write(input.getBytes(UTF_8));
    }
  }

  /** Runs the command to its end, checks its exit code, and returns what it printed. */
  public static String run(int exitCode, String... arguments) throws Exception {
    try (Command command = new Command(Map.of(), "", arguments)) {
      return command.finish(exitCode);
    }
  }

  public static String url(ConnectionInfo database) {
    return "postgresql://"
        + database.user()
        + (database.password() == null ? "" : ":" + database.password())
        + "@"
        + database.host()
        + ":"
        + database.port()
        + "/"
        + database.name();
  }

  public String finish(int exitCode) throws InterruptedException {
    assertThat(process.waitFor(3, TimeUnit.MINUTES)).as(this::output).isTrue();
    assertThat(process.exitValue()).as(this::output).isEqualTo(exitCode);
    return output();
  }

  public String output() {
    return Disk.read(output);
  }

  public ProcessHandle handle() {
    return process.toHandle();
  }

  @Override
  public void close() {
    process.destroyForcibly().onExit().join();
    Disk.delete(output);
  }
}
