import java.io.File;
import java.net.InetSocketAddress;
import java.util.Scanner;
import org.apache.zookeeper.server.ServerCnxnFactory;
import org.apache.zookeeper.server.ZooKeeperServer;

/**
 * A server on loopback, with its data in the directory in its argument. It prints its port, and then
 * takes lines of "path number" that set a node's next sequence number.
 */
public class Exhausted {
    public static void main(String[] args) throws Exception {
        System.setProperty("zookeeper.digest.enabled", "false");
        System.setProperty("zookeeper.forceSync", "no");
        System.setProperty("zookeeper.preAllocSize", "64");
        var server = new ZooKeeperServer(new File(args[0]), new File(args[0]), 2000);
        var listener = ServerCnxnFactory.createFactory(new InetSocketAddress("127.0.0.1", 0), 0);
        listener.startup(server);
        System.out.println(listener.getLocalPort());
        for (var input = new Scanner(System.in); input.hasNext(); ) {
            server.getZKDatabase().getDataTree().getNode(input.next()).stat.setCversion(input.nextInt());
            System.out.println("ok");
        }
        System.exit(0);
    }
}
