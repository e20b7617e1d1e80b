package pawl;

import java.io.BufferedReader;
import java.io.File;
import java.io.IOException;
import java.io.InputStreamReader;
import java.nio.charset.StandardCharsets;
import java.util.List;
import java.util.concurrent.Callable;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.locks.LockSupport;
import org.apache.spark.SparkConf;
import org.apache.spark.api.java.JavaSparkContext;
import org.apache.spark.scheduler.SparkListener;
import org.apache.spark.scheduler.SparkListenerApplicationEnd;
import org.apache.spark.scheduler.SparkListenerExecutorAdded;
import org.apache.spark.scheduler.SparkListenerExecutorRemoved;

/**
 * The Spark driver of a Pawl run. It decides nothing: it takes commands on standard input, and
 * reports on standard output, a line each. It ends when its input does. See application.go.
 */
public final class Launcher {
  private static final long EXIT_PATIENCE_NANOS = 20_000_000_000L;
  private static final ExecutorService THREADS = Executors.newCachedThreadPool();
  private static final CountDownLatch STARTED = new CountDownLatch(1);
  private static volatile JavaSparkContext spark;

  /** Takes Pawl's program, which is in a folder of this run's own, and the MiB that it needs. */
  public static void main(String[] args) {
    File program = new File(args[0]);
    program.getParentFile().deleteOnExit();
    for (File file : program.getParentFile().listFiles()) {
      file.deleteOnExit();
    }
    // Before Spark starts, which takes long enough for Pawl to be killed meanwhile.
    Thread commands = new Thread(() -> obey(program.getName()), "pawl-commands");
    commands.start();
    try {
      SparkConf conf = configure(Long.parseLong(args[1]));
      spark = new JavaSparkContext(conf);
      spark.addFile(program.toURI().toString());
      conf = spark.getConf();
      String host = conf.get("spark.driver.host");
      say("ready", spark.sc().applicationId(), host, conf.get("spark.driver.bindAddress", host),
          conf.get("spark.pawl.port", "0"), expectedCores(conf));
      STARTED.countDown();
    } catch (Throwable failure) {
      say("fatal", reason(failure));
      STARTED.countDown();
      exit(1);
    }
  }

  private static SparkConf configure(long memoryMiB) {
    SparkConf conf = new SparkConf();
    String listeners = conf.get("spark.extraListeners", "");
    return conf
        .set("spark.extraListeners", Listener.class.getName() + (listeners.isEmpty() ? "" : "," + listeners))
        // Pawl retries whole batches, and its tasks must run where their state is.
        .set("spark.task.maxFailures", "1")
        .set("spark.stage.maxConsecutiveAttempts", "1")
        .set("spark.locality.wait", "1h")
        .set("spark.locality.wait.process", "1h")
        .set("spark.excludeOnFailure.enabled", "false")
        .set("spark.shuffle.compress", "false")
        .setIfMissing("spark.executor.memoryOverhead", (memoryMiB + 384) + "m")
        .setIfMissing("spark.executor.failuresValidityInterval", "1h")
        .setIfMissing("spark.dynamicAllocation.minExecutors", "1")
        .setIfMissing("spark.log.level", "WARN");
  }

  /** Returns the cores that the settings ask for at once and at most, each 0 if they do not say. */
  private static String expectedCores(SparkConf conf) {
    int each = conf.getInt("spark.executor.cores", 1);
    int fixed = conf.getInt("spark.cores.max", conf.getInt("spark.executor.instances", 0) * each);
    if (conf.get("spark.master").startsWith("local-cluster")) {
      String[] numbers = conf.get("spark.master").split("\\D+");
      fixed = Integer.parseInt(numbers[1]) * Integer.parseInt(numbers[2]);
    } else if (spark.isLocal()) {
      fixed = 1;
    }
    if (conf.getBoolean("spark.dynamicAllocation.enabled", false)) {
      return conf.getInt("spark.dynamicAllocation.minExecutors", 1) * each
          + " " + conf.getLong("spark.dynamicAllocation.maxExecutors", 0) * each;
    }
    return fixed + " " + fixed;
  }

  private static void obey(String program) {
    try {
      BufferedReader in = new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8));
      for (String line; (line = in.readLine()) != null; ) {
        String[] head = line.split("\t", 2);
        List<String> words = List.of(head[0].split(" "));
        String id = words.get(1);
        switch (words.get(0)) {
          case "enlist" -> submit(id, head[1], () -> Enlistment.run(spark, words.get(2), program, words.get(3), words.get(4)));
          case "batch" -> submit(id, head[1], () -> Stage.run(spark, id, Integer.parseInt(words.get(2)), words.subList(3, words.size())));
          case "cancel" -> spark.sc().cancelJobGroupAndFutureJobs(id);
          default -> throw new IOException("no such command: " + line);
        }
      }
    } catch (Throwable failure) {
      say("fatal", reason(failure));
    }
    exit(0);
  }

  private static void submit(String id, String description, Callable<String> job) {
    THREADS.execute(() -> {
      try {
        spark.setJobGroup(id, description, true);
        say("done", id, job.call());
      } catch (Throwable failure) {
        say("failed", id, reason(failure));
      }
    });
  }

  /** Stops the executors, which may hang on a cluster that does not answer. */
  private static void exit(int code) {
    Thread watchdog = new Thread(() -> {
      for (long end = System.nanoTime() + EXIT_PATIENCE_NANOS; end - System.nanoTime() > 0; ) {
        LockSupport.parkNanos(end - System.nanoTime());
      }
      ProcessHandle.current().descendants().forEach(ProcessHandle::destroyForcibly);
      Runtime.getRuntime().halt(code);
    });
    watchdog.setDaemon(true);
    watchdog.start();
    try {
      // Left to the shutdown hooks, a local cluster starts new executors while it ends.
      if (STARTED.await(EXIT_PATIENCE_NANOS / 2, TimeUnit.NANOSECONDS) && spark != null) {
        spark.stop();
      }
    } catch (InterruptedException unexpected) {
      Thread.currentThread().interrupt();
    } finally {
      System.exit(code);
    }
  }

  private static String reason(Throwable failure) {
    return (failure.getMessage() == null ? failure.toString() : failure.getMessage()).lines().findFirst().orElse("");
  }

  private static void say(String... words) {
    System.out.print("\npawl: " + String.join(" ", words).replace('\n', ' ') + "\n");
    System.out.flush();
  }

  /** Tells Pawl which executors there are. */
  public static final class Listener extends SparkListener {
    @Override
    public void onExecutorAdded(SparkListenerExecutorAdded event) {
      say("added", event.executorId(), event.executorInfo().executorHost(), String.valueOf(event.executorInfo().totalCores()));
    }

    @Override
    public void onExecutorRemoved(SparkListenerExecutorRemoved event) {
      say("removed", event.executorId(), String.valueOf(event.reason()));
    }

    @Override
    public void onApplicationEnd(SparkListenerApplicationEnd event) {
      say("fatal", "the Spark application has ended");
    }
  }
}
