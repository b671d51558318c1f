package io.evenkeel;

import java.util.List;

/**
 * Hears of every change that the token {@linkplain Evenkeel#hearsOf may read}, mirrored or not, so that a cache of your
 * own can drop what they affect.
 *
 * <p>It has returned before the version is published here or confirmed to the cluster, so a settle covers it. It runs
 * on the client's thread, under the lock that {@link Load#ifCurrent} takes. So be quick, do no I/O, and take no lock
 * that a thread may hold while it calls the client. A call that would wait for the engine throws.
 *
 * <p>If {@link #onChanges} throws, {@link #onReset} is called. While that throws too, the client does not move on, and
 * so goes out of step. A change may be heard twice.
 */
public interface Listener {
    /**
     * These keys and prefixes have changed. Several changes to one key may come as one.
     *
     * @param next the snapshot that is about to be published
     */
    void onChanges(List<Change> changes, Snapshot next);

    /**
     * Anything may have changed, as after a restore or an outage that outlasted the history. Drop all that you hold.
     *
     * @param next the snapshot that is about to be published
     */
    void onReset(Snapshot next);
}
