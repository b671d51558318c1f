package io.evenkeel;

import java.util.ArrayList;
import java.util.List;
import java.util.Locale;

/** What became of a request: an answer, a problem, or silence. */
final class Reply {
    enum Outcome {
        ANSWERED,
        /** The engine gave a problem document. */
        REFUSED,
        NOT_SENT,
        /** No answer came, so the engine may have acted on the request. */
        LOST
    }

    final Outcome outcome;
    private final Json json;

    Reply(Outcome outcome, Json json) {
        this.outcome = outcome;
        this.json = json;
    }

    static Reply failed(Outcome outcome, String kind, String detail) {
        return new Reply(outcome, new Json().with("kind", kind).with("detail", detail));
    }

    boolean isOk() {
        return outcome == Outcome.ANSWERED;
    }

    boolean is(String kind) {
        return !isOk() && json.text("kind").equals(kind);
    }

    /** Whether it is the engine or the session that failed, so that the next one may do better. */
    boolean isEngineGone() {
        return (outcome != Outcome.REFUSED && is("unavailable")) || is("session_ended");
    }

    /** The answer, or else the {@link #error}. */
    Json json() {
        if (!isOk()) {
            throw error();
        }
        return json;
    }

    EvenkeelException error() {
        String detail = Keys.oneLine(json.text("detail"), 4000);
        switch (json.text("kind")) {
            case "invalid":
                return new InvalidException(detail);
            case "conflict":
                return conflict(detail);
            case "stale":
                return new StaleException(detail);
            case "unknown_version":
                return new UnknownVersionException(detail);
            case "indeterminate":
                return new IndeterminateException(detail);
            case "timeout":
                List<Blocker> blockers = new ArrayList<>();
                if (json.has("blockers")) {
                    json.list("blockers", Json.class).forEach(blocker -> blockers.add(new Blocker(blocker)));
                }
                return new TimeoutException(detail, blockers);
            case "incompatible":
            case "unauthorized":
            case "forbidden":
                return new IncompatibleException(detail);
            default:
                return new UnavailableException(detail);
        }
    }

    private ConflictException conflict(String detail) {
        if (!json.has("failed_condition")) {
            return new ConflictException(detail, null, null);
        }
        Json condition = json.object("failed_condition");
        String kind = condition.text("kind").toUpperCase(Locale.ROOT);
        return new ConflictException(detail, ConflictException.Failed.valueOf(kind), condition.textOrNull("key"));
    }
}
