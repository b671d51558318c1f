package io.evenkeel;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import java.io.IOException;
import java.time.Duration;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.Random;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.RegisterExtension;

/** Decoding, and the limits of values. */
@Tag("quick")
public class ValuesTest {
    @RegisterExtension
    final Rig rig = new Rig();

    public static final class Limit {
        public int seats;
    }

    @Test
    void aValueIsDecodedOncePerChange() throws IOException {
        Evenkeel keel = rig.start("a");
        AtomicInteger decodings = new AtomicInteger();
        Decoder<Integer> length = bytes -> {
            decodings.incrementAndGet();
            return bytes.length;
        };
        keel.commit(Commit.create().putJson("k", Map.of("seats", 3, "newer", true)));
        Limit first = keel.snapshot().getJson("k", Limit.class).orElseThrow();
        keel.snapshot().get("k", length);
        keel.commit(Commit.create().touch("k").put("other", ""));
        keel.snapshot().get("k", length);
        assertThat(keel.snapshot().getJson("k", Limit.class)).containsSame(first);
        assertThat(List.of(first.seats, decodings.get())).containsExactly(3, 1);

        keel.commit(Commit.create().put("k", "{\"seats\": 4}"));
        assertThat(keel.snapshot().getJson("k", Limit.class).orElseThrow().seats)
                .isEqualTo(4);
    }

    @Test
    void aValueThatCannotBeDecodedIsAnErrorAndNobodyCanAlterOne() throws IOException {
        Evenkeel keel = rig.start("a");
        keel.commit(Commit.create().put("k", new byte[] {-1}));
        Entry entry = keel.snapshot().entry("k").orElseThrow();
        entry.bytes()[0] = 0;
        assertThat(entry.bytes()).containsExactly(-1);
        assertThatThrownBy(entry::string).isInstanceOf(InvalidException.class).hasMessageContaining("\"k\"");
        assertThatThrownBy(() -> entry.json(Limit.class)).isInstanceOf(InvalidException.class);
    }

    @Test
    void theLargestValuesArriveWholeInSeveralPages() throws IOException {
        // A page must come in half a lease, and a debug build of the engine is slow to encode one.
        Evenkeel keel = rig.own(rig.client("a").lease(Duration.ofMinutes(10)).start());
        byte[] value = new byte[1 << 20];
        new Random(1).nextBytes(value);
        Commit commit = Commit.create();
        IntStream.range(0, 6).forEach(n -> commit.put("a b+c&d=%é/" + n, value));
        keel.commit(commit);
        Rig.until(keel::isInStep);
        assertThat(keel.snapshot().list("")).hasSize(6).allMatch(entry -> Arrays.equals(entry.bytes(), value));
        assertThatThrownBy(() -> commit.put("k", new byte[value.length + 1])).hasMessageContaining("1 MiB");
    }

    @Test
    void textThatCouldBreakAHeaderIsRefused() {
        assertThatThrownBy(() -> Version.parse("1\r\nHost: x")).isInstanceOf(InvalidException.class);
        assertThatThrownBy(() -> Commit.create().idempotencyKey("a b")).isInstanceOf(InvalidException.class);
        assertThatThrownBy(() -> Evenkeel.builder("http://127.0.0.1").token("se\ncret"))
                .hasMessageNotContaining("cret");
    }
}
