package pawl;

import java.io.IOException;
import java.io.UncheckedIOException;
import java.util.Iterator;
import java.util.List;
import org.apache.spark.Partition;
import org.apache.spark.SparkEnv;
import org.apache.spark.TaskContext;
import org.apache.spark.TaskKilledException;
import org.apache.spark.api.java.JavaSparkContext;
import org.apache.spark.rdd.RDD;
import scala.collection.immutable.Seq;
import scala.jdk.javaapi.CollectionConverters;
import scala.reflect.ClassTag;
import scala.runtime.AbstractFunction2;

/** An RDD each of whose partitions is computed once at most, and on the executor chosen for it. */
abstract class Pinned<I, O> extends RDD<O> {
  private static final long serialVersionUID = 1;

  /** Each is "executor_HOST_ID". */
  private final String[] places;

  Pinned(RDD<I> input, List<String> places) {
    super(input, anyClass());
    this.places = places.toArray(new String[0]);
  }

  abstract Iterator<O> compute(int partition, Iterator<I> input, TaskContext task) throws IOException, InterruptedException;

  @Override
  public final Partition[] getPartitions() {
    return firstParent(anyClass()).partitions();
  }

  @Override
  public final Seq<String> getPreferredLocations(Partition partition) {
    return CollectionConverters.asScala(List.of(places[partition.index()])).toList();
  }

  @Override
  public final scala.collection.Iterator<O> compute(Partition partition, TaskContext task) {
    try {
      if (task.attemptNumber() > 0) {
        // A speculative copy, which Spark kills when the first ends, or the repeat of a lost task,
        // whose batch Pawl aborts. To fail here would abort every batch that has one slow task.
        Thread.sleep(Long.MAX_VALUE);
      }
      if (task.stageAttemptNumber() > 0) {
        throw new IOException("Spark ran a stage again");
      }
      if (!places[partition.index()].endsWith("_" + SparkEnv.get().executorId())) {
        throw new IOException("Spark moved a task off " + places[partition.index()]);
      }
      RDD<I> input = firstParent(anyClass());
      return CollectionConverters.asScala(compute(partition.index(), CollectionConverters.asJava(input.iterator(partition, task)), task));
    } catch (IOException failure) {
      throw new UncheckedIOException(failure.getMessage(), failure);
    } catch (InterruptedException killed) {
      throw new TaskKilledException();
    }
  }

  /** Runs the job, and returns the first element of the first partition as text. */
  final String submit() {
    return (String) ((Object[]) context().runJob(this, new First<O>(), anyClass()))[0];
  }

  static <T> RDD<T> nothing(JavaSparkContext spark, int partitions) {
    return spark.parallelize(List.<T>of(), partitions).rdd();
  }

  @SuppressWarnings("unchecked")
  static <T> ClassTag<T> anyClass() {
    return (ClassTag<T>) ClassTag.AnyRef();
  }

  /** A class, because Spark would take a lambda's bytecode apart for every job. */
  private static final class First<T> extends AbstractFunction2<TaskContext, scala.collection.Iterator<T>, Object> implements java.io.Serializable {
    private static final long serialVersionUID = 1;

    @Override
    public Object apply(TaskContext task, scala.collection.Iterator<T> elements) {
      return elements.hasNext() ? elements.next().toString() : "";
    }
  }
}
