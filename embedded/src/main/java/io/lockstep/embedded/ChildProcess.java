package io.lockstep.embedded;

import static java.util.Objects.requireNonNull;

import java.net.BindException;
import java.net.InetAddress;
import java.net.ServerSocket;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.concurrent.ThreadLocalRandom;
import java.util.concurrent.TimeUnit;
import java.util.function.BooleanSupplier;

/**
 * A child process that cannot outlive this one. A shell beside it waits on a pipe from here, and
 * signals it when the pipe closes, however this process ends. Ctrl-C does not reach a child JVM.
 */
public final class ChildProcess {
  private static final Duration START_TIMEOUT = Duration.ofMinutes(2);
  private static final Duration STOP_TIMEOUT = Duration.ofSeconds(20);

  private final String name;
  private final Path log;
  private final Process process;

  private ChildProcess(String name, Path log, Process process) {
    this.name = name;
    this.log = log;
    this.process = process;
  }

  /** Starts a command, which gets {@code lastSignal} if this process dies. */
  public static ChildProcess start(
      String name,
      List<String> command,
      Map<String, String> environment,
      Path log,
      String lastSignal) {
    List<String> tethered =
        new ArrayList<>(
            List.of(
                "sh",
                "-c",
                "trap '' INT; exec 3<&0; (read -r _ <&3; kill -s "
                    + lastSignal
                    + " $$ 2>/dev/null) & exec \"$@\" 3<&- </dev/null",
                name));
    tethered.addAll(command);
    ProcessBuilder builder =
        new ProcessBuilder(tethered)
            .directory(requireNonNull(log.getParent()).toFile())
            .redirectErrorStream(true)
            .redirectOutput(ProcessBuilder.Redirect.appendTo(log.toFile()));
    builder.environment().putAll(environment);
    return new ChildProcess(name, log, Disk.unchecked(builder::start));
  }

  /** Starts a class from Kafka's jars. */
  static ChildProcess java(
      String name,
      List<String> options,
      List<String> mainAndArguments,
      Map<String, String> environment,
      Path log) {
    List<String> command =
        new ArrayList<>(
            List.of(
                Path.of(System.getProperty("java.home"), "bin", "java").toString(),
                "-XX:+ExitOnOutOfMemoryError",
                "-XX:-UsePerfData",
                "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn",
                "-Dorg.slf4j.simpleLogger.log.io.lockstep=info",
                "-Dorg.slf4j.simpleLogger.showDateTime=true",
                "-Dorg.slf4j.simpleLogger.dateTimeFormat=yyyy-MM-dd HH:mm:ss.SSS",
                "-cp",
                Installation.resolve("embedded/target/kafka") + "/*"));
    command.addAll(options);
    command.addAll(mainAndArguments);
    return ChildProcess.start(name, command, environment, log, "KILL");
  }

  public static int freePort() {
    // Stay below the ephemeral port range, so that a restart finds the port free.
    return ThreadLocalRandom.current()
        .ints(15_000, 32_000)
        .filter(ChildProcess::isFree)
        .findFirst()
        .orElseThrow();
  }

  public static boolean isFree(int port) {
    return Disk.unchecked(
        () -> {
          try (ServerSocket socket = new ServerSocket(port, 1, InetAddress.getLoopbackAddress())) {
            return socket.isBound();
          } catch (BindException taken) {
            return false;
          }
        });
  }

  public void awaitReady(BooleanSupplier ready) {
    long deadline = System.nanoTime() + START_TIMEOUT.toNanos();
    while (!ready.getAsBoolean()) {
      if (!process.isAlive() || System.nanoTime() - deadline > 0) {
        kill();
        throw failure("did not start");
      }
      awaitExit(Duration.ofMillis(50));
    }
  }

  void awaitSuccess() {
    if (!awaitExit(START_TIMEOUT) || process.exitValue() != 0) {
      kill();
      throw failure("failed");
    }
  }

  private IllegalStateException failure(String what) {
    List<String> lines = Disk.read(log).lines().toList();
    return new IllegalStateException(
        name
            + " "
            + what
            + ". The end of "
            + log
            + ":\n"
            + String.join("\n", lines.subList(Math.max(0, lines.size() - 25), lines.size())));
  }

  private boolean awaitExit(Duration timeout) {
    try {
      return process.waitFor(timeout.toMillis(), TimeUnit.MILLISECONDS);
    } catch (InterruptedException e) {
      Thread.currentThread().interrupt();
      throw new IllegalStateException("Interrupted while waiting for " + name, e);
    }
  }

  public ProcessHandle handle() {
    return process.toHandle();
  }

  public boolean isAlive() {
    return process.isAlive();
  }

  /** Sends a signal by its name, such as STOP or CONT. */
  public void signal(String signal) {
    if (process.isAlive()) {
      Disk.unchecked(
              () ->
                  new ProcessBuilder("sh", "-c", "kill -s " + signal + " " + process.pid()).start())
          .onExit()
          .join();
    }
  }

  /** Asks the process to end, and kills it if it does not. */
  void stop(String signal) {
    signal(signal);
    if (!awaitExit(STOP_TIMEOUT)) {
      kill();
    }
  }

  public void kill() {
    process.destroyForcibly().onExit().join();
  }
}
