package pawl;

import java.io.BufferedReader;
import java.io.IOException;
import java.net.UnixDomainSocketAddress;
import java.nio.channels.SocketChannel;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ExecutionException;
import org.apache.spark.SparkFiles;

/** The executor's Pawl process. It outlives tasks, and ends when its standard input closes. */
final class Child {
  private static final String ANSWER = "pawl: ";
  /** Leaves room in a Unix socket's path, which the folders of a YARN container overrun. */
  private static final int LONGEST_FOLDER = 60;

  private static Process process;
  private static Path socket;

  /** Replaces the process with one that has joined the driver, and returns its public key. */
  static synchronized String start(String program, String driverAddress, String driverKey) throws IOException, InterruptedException {
    if (process != null) {
      process.destroyForcibly().waitFor();
      Files.deleteIfExists(socket);
      Files.deleteIfExists(socket.getParent());
    }
    String path = Path.of(SparkFiles.get(program)).toAbsolutePath().toString();
    String temporary = System.getProperty("java.io.tmpdir");
    // Only this user may enter such a folder.
    socket = Files.createTempDirectory(Path.of(temporary.length() > LONGEST_FOLDER ? "/tmp" : temporary), "pawl-").toAbsolutePath().resolve("tasks");
    process = new ProcessBuilder(path, "spark-worker").redirectErrorStream(true).start();
    CompletableFuture<String> answer = new CompletableFuture<>();
    BufferedReader output = process.inputReader(StandardCharsets.UTF_8);
    Thread relay = new Thread(() -> relay(output, answer), "pawl-output");
    relay.setDaemon(true);
    relay.start();
    try {
      process.getOutputStream().write(String.join("\n", driverAddress, driverKey, socket.toString(), path, "").getBytes(StandardCharsets.UTF_8));
      process.getOutputStream().flush();
    } catch (IOException ended) {
      // Its last words say why.
    }
    try {
      return answer.get();
    } catch (ExecutionException failure) {
      throw new IOException(failure.getCause().getMessage());
    }
  }

  /** Copies what the process prints to the executor's log, and picks its answer out. */
  private static void relay(BufferedReader output, CompletableFuture<String> answer) {
    String last = "it said nothing";
    try (output) {
      for (String line; (line = output.readLine()) != null; last = line) {
        if (!line.startsWith(ANSWER) || !answer.complete(line.substring(ANSWER.length()))) {
          System.err.println(line);
        }
      }
    } catch (IOException failure) {
      last = failure.toString();
    }
    answer.completeExceptionally(new IOException("Pawl ended as it started: " + last));
  }

  static SocketChannel connect() throws IOException {
    Path path;
    synchronized (Child.class) {
      path = socket;
    }
    return SocketChannel.open(UnixDomainSocketAddress.of(path));
  }

  static void hangUp(SocketChannel channel) {
    try {
      channel.close();
    } catch (IOException ignored) {
      // The process sees the end either way.
    }
  }
}
