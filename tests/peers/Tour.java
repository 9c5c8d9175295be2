import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.util.List;
import java.util.TreeSet;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.Callable;
import java.util.concurrent.LinkedBlockingQueue;
import org.apache.zookeeper.AddWatchMode;
import org.apache.zookeeper.CreateMode;
import org.apache.zookeeper.KeeperException;
import org.apache.zookeeper.Op;
import org.apache.zookeeper.WatchedEvent;
import org.apache.zookeeper.Watcher;
import org.apache.zookeeper.Watcher.Event.KeeperState;
import org.apache.zookeeper.ZooDefs.Ids;
import org.apache.zookeeper.ZooKeeper;
import org.apache.zookeeper.data.Stat;

/** Uses each feature of the official client once, and prints what any server must answer alike. */
public class Tour {
    public static void main(String[] args) throws Exception {
        BlockingQueue<KeeperState> states = new LinkedBlockingQueue<>();
        BlockingQueue<WatchedEvent> events = new LinkedBlockingQueue<>();
        Watcher watcher = event -> {
            if (event.getPath() != null) {
                events.add(event);
            }
        };
        ZooKeeper zk = new ZooKeeper(args[0], 60_000, event -> states.add(event.getState()));
        await(states, KeeperState.SyncConnected);

        Stat stat = new Stat();
        show(() -> zk.create("/a", "one".getBytes(), Ids.OPEN_ACL_UNSAFE, CreateMode.PERSISTENT));
        show(() -> zk.create("/a", null, Ids.OPEN_ACL_UNSAFE, CreateMode.PERSISTENT));
        show(() -> zk.create("/a/e-", null, Ids.OPEN_ACL_UNSAFE, CreateMode.EPHEMERAL_SEQUENTIAL));
        show(() -> zk.create("/a/c", null, Ids.OPEN_ACL_UNSAFE, CreateMode.CONTAINER));
        show(() -> zk.create("/a/t", null, Ids.OPEN_ACL_UNSAFE, CreateMode.PERSISTENT_WITH_TTL, stat, 600_000));
        show(() -> new TreeSet<>(zk.getChildren("/a", false, stat)) + " " + stat.getCversion());
        show(() -> zk.getAllChildrenNumber("/") + " " + zk.getEphemerals().size());
        show(() -> new String(zk.getData("/a", watcher, stat)));
        show(() -> zk.setData("/a", "two".getBytes(), 0).getVersion());
        show(() -> describe(events.take()));
        show(() -> zk.multi(List.of(Op.check("/a", 1), Op.delete("/a/t", 0))).size());
        show(() -> zk.multi(List.of(Op.delete("/a/c", 0), Op.check("/a", 7))));
        show(() -> zk.multi(List.of(Op.getData("/a"), Op.getChildren("/missing"))).get(1).getType());

        zk.addAuthInfo("digest", "bob:secret".getBytes());
        zk.addWatch("/", watcher, AddWatchMode.PERSISTENT_RECURSIVE);
        show(() -> zk.create("/a/own", null, Ids.CREATOR_ALL_ACL, CreateMode.PERSISTENT));
        show(() -> describe(events.take()) + " " + zk.getACL("/a/own", stat).get(0).getId().getId());
        zk.removeAllWatches("/", Watcher.WatcherType.Any, false);
        show(() -> describe(events.take()) + " " + zk.whoAmI().size());
        show(() -> zk.exists("/later", watcher));
        System.out.println("end");

        await(states, KeeperState.SyncConnected);
        System.out.println("reconnected");
        new BufferedReader(new InputStreamReader(System.in)).readLine();
        zk.create("/later", null, Ids.OPEN_ACL_UNSAFE, CreateMode.PERSISTENT);
        System.out.println("later: " + describe(events.take()).equals("NodeCreated /later"));
        await(states, KeeperState.Expired);
        System.out.println("expired");
    }

    private static void show(Callable<Object> call) throws Exception {
        try {
            System.out.println(call.call());
        } catch (KeeperException error) {
            System.out.println(error.code());
        }
    }

    private static String describe(WatchedEvent event) {
        return event.getType() + " " + event.getPath();
    }

    private static void await(BlockingQueue<KeeperState> states, KeeperState wanted) throws Exception {
        while (states.take() != wanted) {}
    }
}
