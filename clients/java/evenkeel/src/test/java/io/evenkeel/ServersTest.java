package io.evenkeel;

import static io.evenkeel.Rig.eventually;
import static io.evenkeel.Rig.until;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import java.io.IOException;
import java.net.URI;
import java.nio.file.Files;
import java.nio.file.Path;
import java.security.KeyStore;
import java.security.cert.Certificate;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Base64;
import java.util.List;
import javax.net.ssl.SSLContext;
import javax.net.ssl.TrustManagerFactory;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.RegisterExtension;

/** Shared servers: access, TLS and moving between them. */
class ServersTest {
    @RegisterExtension
    final Rig rig = new Rig();

    @Test
    void aTokenIsNeededAndNeverShown() throws Exception {
        String token = "the-right-word-0123456789abcdef0123456789";
        Path file = Files.writeString(rig.folder.resolve("token"), token + "\n");
        Server server = new Server(rig, rig.store, "--token-file", file.toString());
        assertThatThrownBy(Evenkeel.builder(server.url()).token("a-wrong-word")::start)
                .isInstanceOf(IncompatibleException.class)
                .hasMessageNotContaining("a-wrong-word");
        Evenkeel keel = rig.own(
                Evenkeel.builder(server.url()).token(Files.readString(file)).start());
        assertThat(keel.toString()).contains("in step").doesNotContain(token);
        assertThatThrownBy(() -> keel.track(Tracking.of("t", "t/{id}"))).hasMessageContaining("evenkeel track");
    }

    @Test
    @Tag("quick")
    void httpsChecksTheCertificateAndItsName() throws Exception {
        KeyStore keys = selfSigned();
        Certificate certificate = keys.getCertificate("server");
        Path chain = pem("CERTIFICATE", certificate.getEncoded());
        Path key =
                pem("PRIVATE KEY", keys.getKey("server", "unused".toCharArray()).getEncoded());
        String url = new Server(rig, rig.store, "--tls-cert", chain.toString(), "--tls-key", key.toString()).url();
        TrustManagerFactory trust = TrustManagerFactory.getInstance("PKIX");
        trust.init(keys);
        SSLContext context = SSLContext.getInstance("TLS");
        context.init(null, trust.getTrustManagers(), null);

        assertThatThrownBy(Evenkeel.builder(url)::start)
                .isInstanceOf(IncompatibleException.class)
                .hasMessageContaining("tls()");
        assertThatThrownBy(
                        Evenkeel.builder(url.replace("127.0.0.1", "localhost")).tls(context)::start)
                .isInstanceOf(IncompatibleException.class);
        Evenkeel keel = rig.own(Evenkeel.builder(url).tls(context).start());
        keel.commit(Commit.create().put("k", "x"));
        assertThat(keel.snapshot().getString("k")).contains("x");
    }

    @Test
    void aClientPassesOverAServerThatIsDownAndLeavesOneThatFreezes() throws Exception {
        List<Server> servers = new ArrayList<>();
        while (servers.size() < 3) {
            servers.add(new Server(rig, rig.store, "--lease", "4s"));
        }
        Link down = rig.own(new Link(URI.create(servers.get(0).url()).getAuthority()));
        down.cut();
        String urls = "http://" + down.address() + ", " + servers.get(1).url() + ","
                + servers.get(2).url();
        Evenkeel keel = rig.own(Evenkeel.builder(urls).start());
        Rig.signal("STOP", servers.get(1).pid());
        keel.commit(Commit.create().ifAbsent("k").put("k", "x"));
        eventually(() -> assertThat(keel.snapshot().getString("k")).contains("x"));
        assertThat(keel.status().resets()).isZero();
    }

    @Test
    void aServerOfAnotherStoreNeverEmptiesTheClient() throws Exception {
        Server own = new Server(rig, rig.store, "--lease", "3s");
        Server foreign = new Server(rig, rig.store + "-other", "--lease", "3s");
        Link link = rig.own(new Link(URI.create(own.url()).getAuthority()));
        Evenkeel keel = rig.own(
                Evenkeel.builder("http://" + link.address(), foreign.url()).start());
        keel.commit(Commit.create().put("k", "x"));
        link.cut();
        until(() -> !keel.isInStep());
        assertThat(keel.read(Freshness.any()).getString("k")).contains("x");
        link.mend();
        eventually(() -> assertThat(keel.snapshot().getString("k")).contains("x"));
    }

    @Test
    void settingsThatTheServerCannotMeetFailTheStart() throws Exception {
        String url = new Server(rig, rig.store).url();
        assertThatThrownBy(Evenkeel.builder(url).namespace("other")::start).hasMessageContaining("namespace");
        assertThatThrownBy(Evenkeel.builder(url).lease(Duration.ofSeconds(2))::start)
                .hasMessageContaining("lease");
        assertThatThrownBy(Evenkeel.builder(url, rig.store)::start).hasMessageContaining("URL 2");
        assertThatThrownBy(Evenkeel.builder(url.replace("//", "//me:secret@"))::start)
                .isInstanceOf(InvalidException.class)
                .hasMessageNotContaining("secret");
    }

    private KeyStore selfSigned() throws Exception {
        Path file = rig.folder.resolve("keys.p12");
        List<String> command = new ArrayList<>(
                List.of(System.getProperty("java.home") + "/bin/keytool", "-keystore", file.toString()));
        command.addAll(
                List.of("-genkeypair -alias server -keyalg RSA -dname CN=test -ext san=ip:127.0.0.1 -storepass unused"
                        .split(" ")));
        rig.output(new ProcessBuilder(command));
        return KeyStore.getInstance(file.toFile(), "unused".toCharArray());
    }

    private Path pem(String label, byte[] der) throws IOException {
        String text = "-----BEGIN " + label + "-----\n"
                + Base64.getMimeEncoder().encodeToString(der) + "\n-----END " + label + "-----\n";
        return Files.writeString(Files.createTempFile(rig.folder, "tls", ".pem"), text);
    }
}
