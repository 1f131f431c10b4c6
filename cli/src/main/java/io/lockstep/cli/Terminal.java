package io.lockstep.cli;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.BufferedReader;
import java.io.IOException;
import java.io.InputStreamReader;
import java.util.concurrent.TimeUnit;

/**
 * What the user sees and answers. A live line is redrawn on a terminal, and printed now and then in
 * a pipe.
 */
final class Terminal {
  private static final long PIPE_INTERVAL_NANOS = TimeUnit.SECONDS.toNanos(2);

  @SuppressWarnings(
      "SystemConsoleNull") // The launcher sets jdk.console, which keeps it null in a pipe.
  private final boolean interactive = System.console() != null;

  private boolean lineOpen;
  private long nextInPipe = System.nanoTime();

  synchronized void say(String line) {
    System.out.println((lineOpen ? "\r\033[K" : "") + line);
    lineOpen = false;
  }

  synchronized void live(String line) {
    if (interactive) {
      System.out.print("\r\033[K" + line);
      System.out.flush();
      lineOpen = true;
    } else if (System.nanoTime() - nextInPipe >= 0) {
      nextInPipe = System.nanoTime() + PIPE_INTERVAL_NANOS;
      System.out.println(line);
    }
  }

  /** Asks a question whose answer is no unless the user says yes. */
  boolean confirm(String question) throws IOException {
    System.err.print(question + " [y/N] ");
    String answer = new BufferedReader(new InputStreamReader(System.in, UTF_8)).readLine();
    return answer != null && answer.strip().matches("(?i)y(es)?");
  }
}
