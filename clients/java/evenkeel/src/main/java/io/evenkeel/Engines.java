package io.evenkeel;

import java.time.Duration;

/** Where sessions are held. Only the sync loop's thread calls it, but for the counts. */
interface Engines {
    /** The engine to use now, which is started if need be. A closed endpoint is never given. */
    Endpoint current();

    /** Hears that the current engine has failed several times in a row, and closes its endpoint if it is given up. */
    void failed(int times, Duration lease);

    /** How many there are to choose from. */
    int count();

    /** How many child processes have been started. */
    long starts();

    void close();
}
