package io.evenkeel.hugegraph.lab;

import io.evenkeel.lab.Child;
import io.evenkeel.lab.Wait;
import java.util.ArrayList;
import java.util.List;

/** Two servers of one graph. A is the master, which takes requests for tasks, and B is the worker, which runs them. */
final class Cluster {
    final Backend backend;
    final String graph;
    final Server a;
    final Server b;
    final List<String> options = new ArrayList<>();
    boolean isQuick = true;
    boolean isGuarded;

    /** @param number tells apart clusters that run at once */
    Cluster(Backend backend, String graph, int number) {
        this.backend = backend;
        this.graph = graph;
        a = new Server(this, "a", 8080 + 2 * number, "master");
        b = new Server(this, "b", 8081 + 2 * number, "worker");
    }

    String config(String name) {
        return backend.config(name, isGuarded);
    }

    Cluster start(boolean hasJar) {
        a.configure();
        b.configure();
        if (backend.needsInitStore() || isGuarded) {
            a.initStore(hasJar);
        }
        // On hstore the first server makes the system's own schema, and two at once would each make it.
        a.launch(hasJar);
        a.awaitRest();
        b.start(hasJar);
        a.awaitGremlin();
        // Until the master has seen the worker, it runs tasks itself.
        Face face = a.rest;
        face.makeKey("warm", "TEXT");
        face.makeLabel("warm", "warm");
        if (!isGuarded) {
            Wait.until("a task to run on B", () -> a.rest.awaitTask(a.rest.rebuild("warm"))
                    .path("task_server")
                    .asText()
                    .equals(b.id));
        }
        return this;
    }

    /** With no user to name as its maker, 1.7.0 fails to make a graph. */
    boolean canMakeGraphs() {
        return !Release.HAS_SPACES || isGuarded;
    }

    List<Server> both() {
        return List.of(a, b);
    }

    void kill() {
        both().forEach(server -> server.child.kill());
    }

    String evenkeel(String... arguments) {
        List<String> command = new ArrayList<>(List.of(Child.ENGINE, "--store", backend.store(graph)));
        command.addAll(List.of(arguments));
        return Child.output(command.toArray(String[]::new));
    }
}
