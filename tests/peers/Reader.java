import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.nio.charset.StandardCharsets;
import java.util.HexFormat;
import org.apache.curator.framework.CuratorFramework;
import org.apache.curator.framework.CuratorFrameworkFactory;
import org.apache.curator.retry.RetryForever;

/** Connects to the hosts in its argument, and answers each path with its data in hex, or "null". */
public class Reader {
    public static void main(String[] args) throws Exception {
        var input = new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8));
        var builder = CuratorFrameworkFactory.builder().connectString(args[0]).ensembleTracker(false);
        try (CuratorFramework client = builder.retryPolicy(new RetryForever(100)).build()) {
            client.start();
            for (String path; (path = input.readLine()) != null; ) {
                byte[] data = client.getData().forPath(path);
                System.out.println(data == null ? "null" : HexFormat.of().formatHex(data));
            }
        }
    }
}
