package io.evenkeel.hugegraph;

import io.evenkeel.Change;
import io.evenkeel.Commit;
import io.evenkeel.ConflictException;
import io.evenkeel.Entry;
import io.evenkeel.Evenkeel;
import io.evenkeel.EvenkeelException;
import io.evenkeel.Listener;
import io.evenkeel.Snapshot;
import io.evenkeel.Version;
import java.time.Duration;
import java.util.List;
import java.util.Optional;
import java.util.concurrent.ThreadLocalRandom;
import java.util.function.Predicate;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;

/**
 * Lets a run of adds share one settle.
 *
 * <p>A server that has not heard of a new element goes wrong only if it lists elements, or says that there is no such
 * one. While a sign is up in the store, it catches up before it does either. So once the sign has settled, an add whose
 * notice is committed under that same sign is on every server at once. Anyone may take the sign down at any time, and
 * everyone does after a few seconds, so it needs no owner.
 */
final class RunOfAdds implements Listener {
    private static final Duration LONGEST_GAP = Duration.ofMillis(500);
    private static final Duration LIFE = Duration.ofSeconds(3);

    private final Evenkeel client;
    private final String key;
    private volatile @Nullable Version heard;
    private volatile @Nullable Version settled;
    private volatile long lastAdd = System.nanoTime() - LONGEST_GAP.toNanos();
    private volatile boolean isClosed;

    RunOfAdds(Evenkeel client, String key) {
        this.client = client;
        this.key = key;
    }

    boolean isSignUp() {
        return heard != null;
    }

    @Override
    public void onChanges(List<Change> changes, Snapshot next) {
        onReset(next);
    }

    @Override
    public void onReset(Snapshot next) {
        Version sign = next.entry(key).map(Entry::version).orElse(null);
        if (sign != null && !sign.equals(heard)) {
            takeDownLater(sign);
        }
        heard = sign;
    }

    /**
     * Commits an add's notice, and gives what is left to do before the add is answered.
     *
     * @param settle says whether it succeeded
     */
    Optional<Runnable> announce(Supplier<Commit> notice, Predicate<Version> settle) {
        Version sign = settled;
        if (sign != null && sign.equals(heard)) {
            try {
                client.commit(notice.get().ifVersion(key, sign));
                lastAdd = System.nanoTime();
                return Optional.empty();
            } catch (ConflictException takenDown) {
                settled = null;
            }
        }
        boolean isInRun = System.nanoTime() - lastAdd < LONGEST_GAP.toNanos();
        Version version = client.commit(isInRun ? notice.get().put(key, "") : notice.get());
        return Optional.of(() -> {
            if (settle.test(version) && isInRun) {
                settled = version;
            }
            lastAdd = System.nanoTime();
        });
    }

    void close() {
        isClosed = true;
    }

    private void takeDownLater(Version sign) {
        // The jitter leaves it to one server.
        Background.after(LIFE.plusMillis(ThreadLocalRandom.current().nextLong(LIFE.toMillis())), () -> {
            if (isClosed || !sign.equals(heard)) {
                return;
            }
            try {
                client.commit(Commit.create().ifVersion(key, sign).delete(key));
            } catch (EvenkeelException failure) {
                takeDownLater(sign);
            }
        });
    }
}
