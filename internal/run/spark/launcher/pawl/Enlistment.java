package pawl;

import java.io.IOException;
import java.util.Iterator;
import java.util.List;
import org.apache.logging.log4j.Level;
import org.apache.logging.log4j.core.config.Configurator;
import org.apache.spark.SparkEnv;
import org.apache.spark.TaskContext;
import org.apache.spark.api.java.JavaSparkContext;

/** The job that starts Pawl on one executor. Only public keys pass through it, one each way. */
final class Enlistment extends Pinned<Object, String> {
  private static final long serialVersionUID = 1;

  private final String program;
  private final String driverAddress;
  private final String driverKey;

  private Enlistment(JavaSparkContext spark, String place, String program, String driverAddress, String driverKey) {
    super(nothing(spark, 1), List.of(place));
    this.program = program;
    this.driverAddress = driverAddress;
    this.driverKey = driverKey;
  }

  /** Returns the key of the new process. */
  static String run(JavaSparkContext spark, String place, String program, String driverAddress, String driverKey) {
    return new Enlistment(spark, place, program, driverAddress, driverKey).submit();
  }

  @Override
  Iterator<String> compute(int partition, Iterator<Object> input, TaskContext task) throws IOException, InterruptedException {
    // An executor does not follow this setting by itself, and would log a dozen lines for each task.
    Configurator.setRootLevel(Level.toLevel(SparkEnv.get().conf().get("spark.log.level")));
    return List.of(Child.start(program, driverAddress, driverKey)).iterator();
  }
}
