package io.evenkeel;

import java.security.Permission;
import java.util.List;
import java.util.Set;
import java.util.function.Predicate;
import java.util.stream.Collectors;
import java.util.stream.Stream;

/** A program with a client in it, which {@link EngineTest} runs in a JVM of its own. */
final class Host {
    private Host() {}

    /** Takes a store's URL, and what to do. */
    public static void main(String[] arguments) throws Exception {
        Set<Thread> before = Thread.getAllStackTraces().keySet();
        try (Evenkeel keel =
                Evenkeel.builder(arguments[0]).credentials(Database.USER, null).start()) {
            System.out.println(
                    ProcessHandle.current().children().findAny().orElseThrow().pid());
            if (arguments[1].equals("wait")) {
                System.in.read();
            } else if (arguments[1].equals("guard")) {
                System.setSecurityManager(new Guard());
            }
            useEverything(keel);
            System.out.println("not daemons: " + names(before, thread -> !thread.isDaemon()));
        } catch (IncompatibleException refused) {
            System.out.println(refused.getMessage());
        }
        // The JDK keeps its own thread for a while.
        System.out.println("left: " + names(before, thread -> !thread.getName().startsWith("process reaper")));
    }

    private static void useEverything(Evenkeel keel) {
        keel.reconcile("k", new Copier(key -> false));
        try (Pin pin = keel.pin("k");
                Claim claim = keel.claim("job").orElseThrow()) {
            keel.commit(Commit.create().ifFence(pin).ifFence(claim).putJson("k", 1));
        }
        keel.settle(keel.intent("other").finish());
        keel.trackedTables();
        LoadingCache<String, Integer> cache = keel.cache().build((key, dependencies) -> {
            dependencies.key(key);
            return keel.read(Freshness.latest()).getJson(key, Integer.class).orElseThrow();
        });
        System.out.println("read: " + cache.get("k"));
    }

    private static List<String> names(Set<Thread> before, Predicate<Thread> filter) {
        return Thread.getAllStackTraces().keySet().stream()
                .filter(thread -> !before.contains(thread) && filter.test(thread))
                .map(Thread::getName)
                .collect(Collectors.toList());
    }

    /** Forbids its maker's thread what a graph server forbids the threads that run scripts. */
    private static final class Guard extends SecurityManager {
        private final Thread guarded = Thread.currentThread();

        @Override
        public void checkPermission(Permission permission) {
            boolean isWrite = permission instanceof java.io.FilePermission
                    && !permission.getActions().equals("read");
            if (isWrite || permission instanceof java.net.SocketPermission) {
                refuse(permission);
            }
        }

        @Override
        public void checkAccess(ThreadGroup group) {
            if (Stream.of(new Throwable().getStackTrace())
                    .anyMatch(frame -> frame.getMethodName().equals("<init>"))) {
                refuse("a new thread");
            }
        }

        private void refuse(Object what) {
            if (Thread.currentThread() == guarded) {
                throw new SecurityException(what.toString());
            }
        }
    }
}
