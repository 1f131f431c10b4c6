package io.lockstep.cli.terminal;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.BufferedReader;
import java.io.IOException;
import java.io.InputStreamReader;
import java.io.PrintStream;
import java.util.List;
import java.util.Locale;
import java.util.concurrent.TimeUnit;

/**
 * What the user sees and answers. A live line is redrawn on a terminal, and printed now and then in
 * a pipe.
 */
public final class Terminal {
  private static final long PIPE_INTERVAL_NANOS = TimeUnit.SECONDS.toNanos(2);
  private static final int BAR_WIDTH = 20;

  @SuppressWarnings(
      "SystemConsoleNull") // The launcher sets jdk.console, which keeps it null in a pipe.
  private final boolean interactive = System.console() != null;

  private final PrintStream out;
  private final BufferedReader answers =
      new BufferedReader(new InputStreamReader(System.in, UTF_8));
  private boolean lineOpen;
  private long nextInPipe = System.nanoTime();

  public Terminal(PrintStream out) {
    this.out = out;
  }

  public synchronized void say(String line) {
    endLine();
    out.println(line);
  }

  public synchronized void endLine() {
    if (lineOpen) {
      out.print("\r\033[K");
      lineOpen = false;
    }
  }

  public synchronized void live(String line) {
    if (interactive) {
      // A line that wrapped could not be redrawn, so wrapping is off for it.
      out.print("\r\033[K\033[?7l" + line + "\033[?7h");
      out.flush();
      lineOpen = true;
    } else if (System.nanoTime() - nextInPipe >= 0) {
      nextInPipe = System.nanoTime() + PIPE_INTERVAL_NANOS;
      out.println(line);
    }
  }

  /** A share as a percentage, after a bar if this is a terminal. */
  public String bar(double share) {
    int filled = (int) Math.round(Math.min(1, share) * BAR_WIDTH);
    return (interactive ? "[" + "#".repeat(filled) + "-".repeat(BAR_WIDTH - filled) + "] " : "")
        + Math.round(share * 100)
        + "%";
  }

  /** Asks a question whose answer is no unless the user says yes. */
  public boolean confirm(String question) throws IOException {
    System.err.print(question + " [y/N] ");
    String answer = answers.readLine();
    return answer != null && answer.strip().matches("(?i)y(es)?");
  }

  /** A number of bytes, in the unit that suits it. */
  public static String size(long bytes) {
    int power = Math.min(4, (Long.toString(bytes).length() - 1) / 3);
    return String.format(
        Locale.ROOT,
        power == 0 ? "%.0f %s" : "%.1f %s",
        (double) bytes / Math.pow(1000, power),
        List.of("B", "kB", "MB", "GB", "TB").get(power));
  }

  public boolean isInteractive() {
    return interactive;
  }
}
