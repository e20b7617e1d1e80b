package pawl;

import java.io.BufferedInputStream;
import java.io.BufferedOutputStream;
import java.io.DataInputStream;
import java.io.DataOutputStream;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.channels.Channels;
import java.nio.channels.SocketChannel;
import java.util.Iterator;
import java.util.List;
import java.util.Objects;
import java.util.stream.Stream;
import org.apache.spark.HashPartitioner;
import org.apache.spark.TaskContext;
import org.apache.spark.api.java.JavaPairRDD;
import org.apache.spark.api.java.JavaSparkContext;
import org.apache.spark.rdd.RDD;
import org.apache.spark.util.TaskCompletionListener;
import scala.Tuple2;

/**
 * One stage of a batch. A task hands the executor's Pawl process the blocks that were shuffled to
 * its worker, and yields those that the worker sends on. carrier.go has the bytes.
 */
final class Stage extends Pinned<Tuple2<Integer, byte[]>, Tuple2<Integer, byte[]>> {
  private static final long serialVersionUID = 1;
  private static final int END = -1;
  private static final int BUFFER_BYTES = 1 << 16;

  private final long batch;
  private final int number;

  private Stage(RDD<Tuple2<Integer, byte[]>> input, List<String> places, long batch, int number) {
    super(input, places);
    this.batch = batch;
    this.number = number;
  }

  /** Runs a batch as one job, with a task in each stage for each of the places. */
  static String run(JavaSparkContext spark, String id, int stages, List<String> places) {
    long batch = Long.parseLong(id);
    Stage stage = new Stage(nothing(spark, places.size()), places, batch, 0);
    for (int number = 1; number < stages; number++) {
      JavaPairRDD<Integer, byte[]> blocks = JavaPairRDD.fromRDD(stage, anyClass(), anyClass());
      stage = new Stage(blocks.partitionBy(new HashPartitioner(places.size())).rdd(), places, batch, number);
    }
    try {
      return stage.submit();
    } finally {
      stage.cleanShuffleDependencies(false);
    }
  }

  @Override
  Iterator<Tuple2<Integer, byte[]>> compute(int worker, Iterator<Tuple2<Integer, byte[]>> input, TaskContext task) throws IOException {
    // A connection of its own, so that a task that dies leaves no half a message for the next.
    SocketChannel socket = Child.connect();
    task.addTaskCompletionListener((TaskCompletionListener) ended -> Child.hangUp(socket));
    DataOutputStream out = new DataOutputStream(new BufferedOutputStream(Channels.newOutputStream(socket), BUFFER_BYTES));
    out.writeLong(batch);
    out.writeInt(number);
    out.writeInt(worker);
    while (input.hasNext()) {
      byte[] block = input.next()._2();
      out.writeInt(worker);
      out.writeInt(block.length);
      out.write(block);
    }
    out.writeInt(END);
    out.flush();
    DataInputStream in = new DataInputStream(new BufferedInputStream(Channels.newInputStream(socket), BUFFER_BYTES));
    return Stream.generate(() -> read(in)).takeWhile(Objects::nonNull).iterator();
  }

  private static Tuple2<Integer, byte[]> read(DataInputStream in) {
    try {
      int worker = in.readInt();
      if (worker == END) {
        return null;
      }
      byte[] block = new byte[in.readInt()];
      in.readFully(block);
      return new Tuple2<>(worker, block);
    } catch (IOException failure) {
      throw new UncheckedIOException("the executor's Pawl process left a task unfinished", failure);
    }
  }
}
