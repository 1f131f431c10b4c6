package io.lockstep.rig;

import static java.nio.charset.StandardCharsets.UTF_8;

import io.lockstep.postgres.jdbc.ConnectionInfo;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.net.InetAddress;
import java.net.ServerSocket;
import java.net.Socket;
import java.time.Duration;
import java.util.Arrays;
import java.util.List;
import java.util.Optional;
import java.util.concurrent.ArrayBlockingQueue;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.atomic.AtomicReference;
import java.util.concurrent.locks.LockSupport;

/**
 * A TCP relay on loopback in front of a database. It can add a round trip, and cut or mute
 * connections.
 */
public final class TcpProxy implements AutoCloseable {
  /** Bytes on their way. None at all mean the end. */
  @SuppressWarnings("ArrayRecordComponent")
  private record Packet(byte[] data, long dueNanos) {}

  /** One connection through the relay. */
  private static final class Line {
    final Socket client;
    final Socket server;
    volatile boolean muted;

    Line(Socket client, Socket server) {
      this.client = client;
      this.server = server;
    }

    void cut() {
      try (client;
          server) {
        muted = true;
      } catch (IOException e) {
        throw new UncheckedIOException(e);
      }
    }
  }

  private final ConnectionInfo database;
  private final long delayNanos;
  private volatile boolean severed;
  private final ServerSocket listener = new ServerSocket(0, 300, InetAddress.getLoopbackAddress());
  private final List<Line> lines = new CopyOnWriteArrayList<>();
  private final AtomicReference<CompletableFuture<Void>> commitToCut = new AtomicReference<>();

  public TcpProxy(ConnectionInfo database, Duration roundTrip) throws IOException {
    this.database = database;
    this.delayNanos = roundTrip.toNanos() / 2;
    spawn(
        () -> {
          while (!listener.isClosed()) {
            connect(listener.accept());
          }
        },
        () -> {});
  }

  /** The database, by way of the relay. */
  public ConnectionInfo database() {
    return database.onPort(listener.getLocalPort());
  }

  /**
   * Cuts the next connection whose COMMIT the server has carried out, before the answer arrives.
   */
  public CompletableFuture<Void> cutAfterNextCommit() {
    CompletableFuture<Void> cut = new CompletableFuture<>();
    commitToCut.set(cut);
    return cut;
  }

  /** Makes the open connections swallow everything for ever, all but the oldest {@code spared}. */
  public void mute(int spared) {
    lines.stream().filter(line -> !line.muted).skip(spared).forEach(line -> line.muted = true);
  }

  /** Cuts every connection and turns new ones away; or takes them again. */
  public void sever(boolean away) {
    severed = away;
    lines.stream().filter(line -> away).forEach(Line::cut);
  }

  private void connect(Socket client) throws IOException {
    if (severed) {
      client.close();
      return;
    }
    try {
      Line line = new Line(client, new Socket(database.host(), database.port()));
      line.client.setTcpNoDelay(true);
      line.server.setTcpNoDelay(true);
      lines.add(line);
      pump(line, line.client, line.server, false);
      pump(line, line.server, line.client, true);
    } catch (IOException serverIsDown) {
      client.close();
    }
  }

  private void pump(Line line, Socket from, Socket to, boolean answers) {
    BlockingQueue<Packet> wire = new ArrayBlockingQueue<>(256);
    spawn(
        () -> {
          byte[] buffer = new byte[1 << 16];
          for (int length = from.getInputStream().read(buffer);
              length >= 0;
              length = from.getInputStream().read(buffer)) {
            if (answers
                && commitToCut.get() != null
                && new String(buffer, 0, length, UTF_8).contains("COMMIT\0")) {

              line.cut();
              Optional.ofNullable(commitToCut.getAndSet(null)).ifPresent(cut -> cut.complete(null));
            }
            wire.put(new Packet(Arrays.copyOf(buffer, length), System.nanoTime() + delayNanos));
          }
        },
        () -> wire.offer(new Packet(new byte[0], 0)));
    spawn(
        () -> {
          for (Packet packet = wire.take(); packet.data().length > 0; packet = wire.take()) {
            LockSupport.parkNanos(packet.dueNanos() - System.nanoTime());
            if (!line.muted) {
              to.getOutputStream().write(packet.data());
            }
          }
        },
        () -> {
          if (!line.muted) {
            line.cut();
          }
        });
  }

  private interface Task {
    void run() throws IOException, InterruptedException;
  }

  private static void spawn(Task task, Runnable atEnd) {
    Thread thread =
        new Thread(
            () -> {
              try {
                task.run();
              } catch (IOException | InterruptedException closed) {
                // A closed socket is how every one of these threads ends.
              } finally {
                atEnd.run();
              }
            },
            "relay");
    thread.setDaemon(true);
    thread.start();
  }

  @Override
  public void close() throws IOException {
    listener.close();
    lines.forEach(Line::cut);
  }
}
