package io.evenkeel.hugegraph.lab;

import static java.util.stream.Collectors.joining;

import com.fasterxml.jackson.databind.JsonNode;
import io.evenkeel.lab.Api;
import io.evenkeel.lab.Child;
import java.util.ArrayList;
import java.util.List;
import java.util.stream.IntStream;
import org.apache.hugegraph.meta.PdMetaDriver;

/** PD and one store node. */
final class Hstore extends Backend {
    private static final int FIRST_PORT = 8686;

    private final int members;
    private final boolean isQuick;
    private final List<Child> pds = new ArrayList<>();

    Hstore(int members, boolean isQuick) {
        this.members = members;
        this.isQuick = isQuick;
        IntStream.range(0, members).forEach(member -> pds.add(launch(member)));
        awaitLeader();
        Child store = Child.java(
                Child.HOME.resolve("store"),
                1024,
                isQuick,
                List.of(
                        "-Xverify:none",
                        "-Dpdserver.address=" + peers(),
                        "-Draft.disruptorBufferSize=1024",
                        "-Drocksdb.total_memory_size=256000000",
                        "-Drocksdb.write_buffer_size=8000000",
                        "-jar",
                        Child.SERVERS
                                .resolve("hugegraph-store/hg-store-node-1.5.0.jar")
                                .toString()));
        store.await("to be up", () -> rest(leader(), "stores").toString().contains("\"Up\""));
    }

    String peers() {
        return IntStream.range(0, members)
                .mapToObj(member -> "127.0.0.1:" + (FIRST_PORT + member))
                .collect(joining(","));
    }

    /** A new client, since one stays with the leader that it first found. */
    PdMetaDriver connect() {
        return new PdMetaDriver(peers());
    }

    /** Returns the member that led. */
    int killLeader() {
        int leader = leader();
        pds.get(leader).kill();
        return leader;
    }

    void killAll() {
        pds.forEach(Child::kill);
    }

    void restartDead() {
        for (int member = 0; member < members; member++) {
            if (!pds.get(member).process.isAlive()) {
                pds.set(member, launch(member));
            }
        }
        awaitLeader();
    }

    @Override
    List<String> options() {
        return List.of("backend=hstore", "serializer=binary", "pd.peers=" + peers());
    }

    @Override
    String store(String graph) {
        return "pd://" + peers();
    }

    @Override
    boolean needsInitStore() {
        return false;
    }

    private void awaitLeader() {
        for (int member = 0; member < members; member++) {
            int asked = member;
            pds.get(member).await("to have a leader", () -> leaderBy(asked) >= 0);
        }
    }

    private int leader() {
        return leaderBy(IntStream.range(0, members)
                .filter(member -> pds.get(member).process.isAlive())
                .findFirst()
                .orElseThrow());
    }

    private int leaderBy(int member) {
        String url = rest(member, "members").at("/data/pdLeader/grpcUrl").asText();
        return Integer.parseInt(url.substring(url.indexOf(':') + 1)) - FIRST_PORT;
    }

    private JsonNode rest(int member, String path) {
        return new Api("http://127.0.0.1:" + (8620 + member) + "/v1/").get(path);
    }

    private Child launch(int member) {
        String raft = IntStream.range(0, members)
                .mapToObj(peer -> "127.0.0.1:" + (8610 + peer))
                .collect(joining(","));
        return Child.java(
                Child.HOME.resolve("pd" + member),
                512,
                isQuick,
                List.of(
                        "-Xverify:none",
                        "-Dspring.application.name=pd",
                        "-Dthread.pool.grpc.core=32",
                        "-Dgrpc.host=127.0.0.1",
                        "-Dgrpc.port=" + (FIRST_PORT + member),
                        "-Dserver.port=" + (8620 + member),
                        "-Dpd.data-path=data",
                        "-Dpd.initial-store-count=1",
                        "-Dpd.initial-store-list=127.0.0.1:8500",
                        "-Dpartition.default-shard-count=1",
                        "-Dpartition.store-max-shard-count=2",
                        "-Draft.address=127.0.0.1:" + (8610 + member),
                        "-Draft.peers-list=" + raft,
                        "-jar",
                        Child.SERVERS.resolve("pd/hg-pd-service.jar").toString()));
    }
}
