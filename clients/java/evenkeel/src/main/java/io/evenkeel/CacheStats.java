package io.evenkeel;

/** What a {@link LoadingCache} has done since it was built. */
public final class CacheStats {
    private final long hits;
    private final long misses;
    private final long loads;
    private final long invalidations;
    private final long size;

    CacheStats(long hits, long misses, long loads, long invalidations, long size) {
        this.hits = hits;
        this.misses = misses;
        this.loads = loads;
        this.invalidations = invalidations;
        this.size = size;
    }

    /** Reads that were answered from memory. */
    public long hits() {
        return hits;
    }

    /** Reads that made a load, or waited for one. */
    public long misses() {
        return misses;
    }

    /** Keys that were given to the loader. */
    public long loads() {
        return loads;
    }

    /** Values that a change or a reset dropped. */
    public long invalidations() {
        return invalidations;
    }

    /** About how many values are held now, absences among them. */
    public long size() {
        return size;
    }

    @Override
    public String toString() {
        return hits + " hits, " + misses + " misses, " + loads + " loads, " + invalidations + " invalidations, " + size
                + " held";
    }
}
