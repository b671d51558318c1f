package io.evenkeel.integration;

import io.evenkeel.Claim;
import io.evenkeel.Evenkeel;
import org.jspecify.annotations.Nullable;

/** A job that one member of the cluster does for all. Another takes it over when that one's lease ends. */
public final class Duty {
    private final Evenkeel client;
    private final String name;
    private volatile @Nullable Claim claim;

    public Duty(Evenkeel client, String name) {
        this.client = client;
        this.name = name;
    }

    public boolean isHeld() {
        Claim present = claim;
        return present != null && present.isValid();
    }

    /** Takes the job afresh, if nobody else has it. */
    public boolean take() {
        giveUp();
        claim = client.claim(name).orElse(null);
        return claim != null;
    }

    public void giveUp() {
        Claim present = claim;
        claim = null;
        if (present != null) {
            present.close();
        }
    }
}
