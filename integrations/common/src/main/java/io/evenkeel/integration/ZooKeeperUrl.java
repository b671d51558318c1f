package io.evenkeel.integration;

/** Where the clients of an HBase meet. */
public final class ZooKeeperUrl {
    private ZooKeeperUrl() {}

    /** Two HBases on one ZooKeeper can have tables of one name. Inside HBase's own znode, a repair would wipe ours. */
    public static String besideHbase(String hostsWithPorts, String znodeParent) {
        String parent = znodeParent.replaceAll("/+$", "");
        return "zookeeper://" + hostsWithPorts + (parent.equals("/hbase") ? "" : parent + "-evenkeel");
    }
}
