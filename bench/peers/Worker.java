import static java.nio.charset.StandardCharsets.US_ASCII;

import java.io.BufferedReader;
import java.io.IOException;
import java.io.InputStreamReader;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.concurrent.Callable;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.Executors;
import java.util.concurrent.Semaphore;
import java.util.concurrent.atomic.AtomicBoolean;
import org.apache.curator.framework.CuratorFramework;
import org.apache.curator.framework.CuratorFrameworkFactory;
import org.apache.curator.framework.recipes.cache.CuratorCache;
import org.apache.curator.framework.recipes.cache.CuratorCacheListener;
import org.apache.curator.framework.recipes.locks.InterProcessMutex;
import org.apache.curator.retry.RetryOneTime;
import org.apache.zookeeper.AddWatchMode;
import org.apache.zookeeper.AsyncCallback.DataCallback;
import org.apache.zookeeper.AsyncCallback.StatCallback;
import org.apache.zookeeper.AsyncCallback.StringCallback;
import org.apache.zookeeper.CreateMode;
import org.apache.zookeeper.KeeperException;
import org.apache.zookeeper.Watcher;
import org.apache.zookeeper.Watcher.Event.EventType;
import org.apache.zookeeper.ZooDefs.Ids;
import org.apache.zookeeper.ZooKeeper;
import org.apache.zookeeper.data.Stat;

/**
 * The worker for the official Java client and Curator. The protocol is in src/lib.rs, and the
 * constants follow src/fixture.rs and src/pattern.rs.
 */
public final class Worker {
    private static final int SESSION_TIMEOUT_MS = 40_000;
    private static final int PIPELINE_DEPTH = 1_000;
    private static final int CREATES = 5_000;
    private static final int CONTENDERS = 20;
    private static final int TURNS = 5;
    private static final int TASKS = 256;
    private static final int READS_PER_TASK = 25;
    private static final int SERIAL_READS = 100;
    private static final int WATCHES = 100_000;
    private static final int FAILOVER_WARM_UP_READS = 500;
    private static final int CHILDREN = 10_000;
    private static final int CHILD_NAME_SIZE = 16;
    private static final int EVENT_BURST = 10_000;
    private static final int TREE_NODES = 50_000;
    private static final int SMALL_SIZE = 100;
    private static final String EVENTS = "/bench/events/node-00000000";
    private static final String CREATED = "/bench/created/node-";
    private static final String LOCK = "/bench/lock";
    private static final String PHASE = "/bench/phase";
    private static final String TREE = "/bench/tree";
    private static final Node LARGE = Node.of("/bench/large", 1_000_000);
    private static final Node[] NODES = new Node[256];

    /** Does one batch, and returns how many operations that was. */
    private interface Batch {
        int run() throws Exception;
    }

    private record Node(String path, byte[] value) {
        static Node of(String path, int size) {
            return new Node(path, (path + ".".repeat(size - path.length())).getBytes(US_ASCII));
        }

        void check(byte[] got) {
            int prefix = path.length();
            require(got.length == value.length && got[got.length - 1] == '.'
                    && Arrays.equals(got, 0, prefix, value, 0, prefix), path);
        }
    }

    private static ZooKeeper zk;
    /** Fields that a batch adds to its sample. */
    private static String extra = "";

    public static void main(String[] args) throws Exception {
        Arrays.setAll(NODES, index -> Node.of(nodePath(index), SMALL_SIZE));
        Batch batch = switch (args[0]) {
            case "tree" -> tree(curator(args[1]));
            case "lock" -> takeTurns(args[1], 1);
            case "handover" -> takeTurns(args[1], CONTENDERS);
            default -> prepare(args[0], args[1]);
        };
        var input = new BufferedReader(new InputStreamReader(System.in, US_ASCII));
        for (String line; (line = input.readLine()) != null; ) {
            long duration = Long.parseLong(line.trim()) * 1_000_000;
            long operations = 0;
            long cpu = cpuNanos();
            long started = System.nanoTime();
            long wall;
            do {
                operations += batch.run();
                wall = System.nanoTime() - started;
            } while (wall < duration);
            cpu = cpuNanos() - cpu;
            System.out.println("{\"operations\":" + operations + ",\"wall_ns\":" + wall
                    + ",\"cpu_ns\":" + cpu + extra + "}");
        }
        System.exit(0);
    }

    private static Batch prepare(String pattern, String servers) throws Exception {
        var connected = new CountDownLatch(1);
        zk = new ZooKeeper(servers, SESSION_TIMEOUT_MS, event -> connected.countDown());
        connected.await();
        return switch (pattern) {
            case "pipelined" -> Worker::pipelined;
            case "writes" -> Worker::writes;
            case "creates" -> Worker::creates;
            case "tasks" -> Worker::tasks;
            case "serial" -> Worker::serial;
            case "large" -> Worker::large;
            case "children" -> Worker::children;
            case "events" -> events();
            case "watches" -> Worker::watches;
            case "failover" -> Worker::failover;
            default -> throw new IllegalArgumentException("unknown pattern " + pattern);
        };
    }

    private static int pipelined() throws Exception {
        var done = new CountDownLatch(PIPELINE_DEPTH);
        DataCallback callback = (code, path, node, value, stat) -> {
            require(code == 0, path);
            ((Node) node).check(value);
            done.countDown();
        };
        for (int i = 0; i < PIPELINE_DEPTH; i++) {
            zk.getData(node(i).path, false, callback, node(i));
        }
        done.await();
        return PIPELINE_DEPTH;
    }

    private static int writes() throws Exception {
        var done = new CountDownLatch(PIPELINE_DEPTH);
        StatCallback callback = (code, path, context, stat) -> {
            require(code == 0 && stat.getDataLength() == SMALL_SIZE, path);
            done.countDown();
        };
        for (int i = 0; i < PIPELINE_DEPTH; i++) {
            zk.setData(node(i).path, node(i).value, -1, callback, null);
        }
        done.await();
        return PIPELINE_DEPTH;
    }

    private static int creates() throws Exception {
        var room = new Semaphore(PIPELINE_DEPTH);
        StringCallback callback = (code, path, context, name) -> {
            require(code == 0, path);
            room.release();
        };
        for (int i = 0; i < CREATES; i++) {
            room.acquire();
            zk.create(CREATED, node(0).value, Ids.OPEN_ACL_UNSAFE, CreateMode.PERSISTENT_SEQUENTIAL, callback, null);
        }
        room.acquire(PIPELINE_DEPTH);
        return CREATES;
    }

    /** A task is a chain of callbacks, which is cheaper than a thread. */
    private record Task(int end, CountDownLatch done) implements DataCallback {
        void read(int index) {
            zk.getData(node(index).path, false, this, index);
        }

        @Override
        public void processResult(int code, String path, Object context, byte[] value, Stat stat) {
            int index = (Integer) context;
            require(code == 0, path);
            node(index).check(value);
            if (index + 1 < end) {
                read(index + 1);
            } else {
                done.countDown();
            }
        }
    }

    private static int tasks() throws Exception {
        var done = new CountDownLatch(TASKS);
        for (int first = 0; first < TASKS; first++) {
            new Task(first + READS_PER_TASK, done).read(first);
        }
        done.await();
        return TASKS * READS_PER_TASK;
    }

    private static int serial() throws Exception {
        for (int i = 0; i < SERIAL_READS; i++) {
            node(i).check(zk.getData(node(i).path, false, null));
        }
        return SERIAL_READS;
    }

    private static int large() throws Exception {
        LARGE.check(zk.getData(LARGE.path, false, null));
        return 1;
    }

    private static int children() throws Exception {
        int length = 0;
        for (String name : zk.getChildren("/bench/parent", false)) {
            length += name.length();
        }
        require(length == CHILDREN * CHILD_NAME_SIZE, "the child list");
        return 1;
    }

    private static Batch events() throws Exception {
        var bursts = new Semaphore(0);
        long[] seen = {0};
        zk.addWatch(EVENTS, event -> {
            require(event.getType() == EventType.NodeDataChanged && EVENTS.equals(event.getPath()), EVENTS);
            if (++seen[0] % EVENT_BURST == 0) {
                bursts.release();
            }
        }, AddWatchMode.PERSISTENT);
        return () -> {
            zk.setData(EVENTS, new byte[0], -1);
            bursts.acquire();
            return EVENT_BURST;
        };
    }

    private static int watches() throws Exception {
        var fired = new CountDownLatch(1);
        Watcher watcher = event -> {
            require(PHASE.equals(event.getPath()), "the watch");
            fired.countDown();
        };
        long before = liveHeap();
        for (int start = 0; start < WATCHES; start += PIPELINE_DEPTH) {
            var done = new CountDownLatch(PIPELINE_DEPTH);
            for (int i = start; i < start + PIPELINE_DEPTH; i++) {
                zk.getData(nodePath(i), watcher, (code, path, context, value, stat) -> {
                    require(code == 0, path);
                    done.countDown();
                }, null);
            }
            done.await();
        }
        zk.getData(PHASE, watcher, null);
        zk.setData(PHASE, new byte[0], -1);
        fired.await();
        extra = ",\"heap_bytes\":" + (liveHeap() - before);
        return WATCHES;
    }

    private static int failover() throws Exception {
        long longest = 0;
        long lastAnswer = 0;
        String phase = "before";
        for (int answers = 0; phase.equals("before"); ) {
            try {
                phase = new String(zk.getData(PHASE, false, null), US_ASCII);
            } catch (KeeperException.ConnectionLossException interrupted) {
                continue;
            }
            long now = System.nanoTime();
            if (++answers > FAILOVER_WARM_UP_READS) {
                longest = Math.max(longest, now - lastAnswer);
            }
            lastAnswer = now;
        }
        require(phase.equals("after."), PHASE);
        extra = ",\"pause_ns\":" + longest;
        return 1;
    }

    private static CuratorFramework curator(String servers) throws Exception {
        CuratorFramework curator = CuratorFrameworkFactory.newClient(
                servers, SESSION_TIMEOUT_MS, SESSION_TIMEOUT_MS, new RetryOneTime(100));
        curator.start();
        curator.blockUntilConnected();
        return curator;
    }

    /** Curator's lock blocks, so each session has a thread. */
    private static Batch takeTurns(String servers, int sessions) throws Exception {
        var held = new AtomicBoolean();
        var contenders = new ArrayList<Callable<Void>>();
        for (int i = 0; i < sessions; i++) {
            var lock = new InterProcessMutex(curator(servers), LOCK);
            contenders.add(() -> {
                for (int turn = 0; turn < TURNS; turn++) {
                    lock.acquire();
                    require(!held.getAndSet(true), LOCK);
                    held.set(false);
                    lock.release();
                }
                return null;
            });
        }
        var threads = Executors.newFixedThreadPool(sessions);
        return () -> {
            for (var contender : threads.invokeAll(contenders)) {
                contender.get();
            }
            return sessions * TURNS;
        };
    }

    private static Batch tree(CuratorFramework curator) {
        return () -> {
            var loaded = new CountDownLatch(1);
            try (CuratorCache cache = CuratorCache.build(curator, TREE)) {
                cache.listenable().addListener(
                        CuratorCacheListener.builder().forInitialized(loaded::countDown).build());
                cache.start();
                loaded.await();
                long goodNodes = cache.stream().filter(node -> node.getData().length == SMALL_SIZE
                        && new String(node.getData(), US_ASCII).startsWith(node.getPath())).count();
                require(goodNodes == TREE_NODES + 1, "the tree");
            }
            return 1;
        };
    }

    private static Node node(int index) {
        return NODES[index % NODES.length];
    }

    private static String nodePath(int index) {
        return String.format("/bench/values/node-%08d", index);
    }

    /** Halts, because the client would only log an exception from a callback. */
    private static void require(boolean condition, String subject) {
        if (!condition) {
            System.err.println("wrong result for " + subject);
            Runtime.getRuntime().halt(1);
        }
    }

    private static long liveHeap() {
        System.gc();
        return Runtime.getRuntime().totalMemory() - Runtime.getRuntime().freeMemory();
    }

    /** Sums the kernel's figure for each thread, since the JVM's own moves in steps of 10 ms. */
    private static long cpuNanos() throws IOException {
        long total = 0;
        try (var threads = Files.newDirectoryStream(Path.of("/proc/self/task"))) {
            for (Path thread : threads) {
                total += Long.parseLong(Files.readString(thread.resolve("schedstat")).split(" ")[0]);
            }
        }
        return total;
    }
}
