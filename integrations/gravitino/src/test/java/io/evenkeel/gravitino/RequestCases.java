package io.evenkeel.gravitino;

import static org.assertj.core.api.Assertions.assertThat;

import io.evenkeel.Commit;
import io.evenkeel.gravitino.lab.Http;
import java.io.IOException;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.util.ArrayList;
import java.util.List;
import javax.servlet.FilterChain;
import javax.servlet.ServletException;
import javax.servlet.http.HttpServlet;
import javax.servlet.http.HttpServletRequest;
import javax.servlet.http.HttpServletResponse;
import org.eclipse.jetty.server.Server;
import org.eclipse.jetty.servlet.ServletContextHandler;
import org.eclipse.jetty.servlet.ServletHolder;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Test;

/** The cache behind the web server that Gravitino has. The one entity is the count of a table's rows. */
abstract class RequestCases extends CacheCases {
    private final List<Server> servers = new ArrayList<>();

    RequestCases(String kind) {
        super(kind);
    }

    @AfterEach
    void stopServers() throws Exception {
        for (Server server : servers) {
            server.stop();
        }
    }

    @Test
    void aReadThatBringsAWritesVersionHasIt() throws Exception {
        Http writer = serve(tables.join().caching());
        Http reader = serve(member);
        for (int round = 0; round < 5; round++) {
            int before = count(reader.get("/"));
            assertThat(count(reader.atLeast(writer.send("POST", "/", "").version())
                            .get("/")))
                    .isEqualTo(before + 1);
        }
        assertThat(reader.atLeast("not one").get("/").status).isEqualTo(400);
    }

    @Test
    void aVersionOfAnotherHistoryIsRefused() throws Exception {
        String foreign = tables.join("namespace", "other")
                .step
                .client
                .commit(Commit.create().touch("x"))
                .toString();
        Http.Answer answer = serve(member).atLeast(foreign).get("/");
        assertThat(answer.status).isEqualTo(409);
        assertThat(answer.body).contains("ask again without it");
    }

    @Test
    void aWriteDecidesOnTheNewestState() throws Exception {
        Http server = serve(member);
        int before = count(server.get("/"));
        tables.write("tag_meta", "7");
        assertThat(count(server.send("POST", "/", ""))).isEqualTo(before + 1);
    }

    @Test
    void aWriteThatSettlesNeedsNoVersionPassedOn() throws Exception {
        Http writer = serve(tables.join("settle", "true").caching());
        Http reader = serve(member);
        for (int round = 0; round < 3; round++) {
            int before = count(reader.get("/"));
            assertThat(writer.send("POST", "/", "").header(Requests.SETTLED)).isEqualTo("true");
            assertThat(count(reader.get("/"))).isEqualTo(before + 1);
        }
    }

    @Test
    void outOfStepItMissesAndItsWritesCanStillBeFollowed() throws Exception {
        Member cut = tables.join("settle", "true").caching();
        Http writer = serve(cut);
        Http reader = serve(member);
        int before = count(writer.get("/"));
        reader.get("/");
        cut.step.client.close();

        Http.Answer written = writer.send("POST", "/", "");
        assertThat(written.header(Requests.SETTLED)).isEqualTo("false");
        assertThat(count(writer.get("/"))).isEqualTo(before + 1);
        assertThat(count(reader.atLeast(written.version()).get("/"))).isEqualTo(before + 1);
    }

    private static int count(Http.Answer answer) {
        return Integer.parseInt(answer.body.strip());
    }

    /** Every request answers with the count that it found, and a POST then adds a row. */
    private Http serve(Member server) throws Exception {
        Requests requests = new Requests(server.step, server.entries);
        FilterChain application = (request, response) -> {
            Object count = server.read(
                    TAG,
                    () -> tables.database.run("SELECT COUNT(*) FROM tag_meta").get(0));
            if (((HttpServletRequest) request).getMethod().equals("POST")) {
                tables.write("tag_meta", "7");
            }
            // Long enough to be sent before the request ends.
            response.getOutputStream().print(count + " ".repeat(100_000));
        };
        ServletContextHandler context = new ServletContextHandler();
        context.addServlet(
                new ServletHolder(new HttpServlet() {
                    private static final long serialVersionUID = 1;

                    @Override
                    protected void service(HttpServletRequest request, HttpServletResponse response)
                            throws IOException, ServletException {
                        requests.serve(request, response, application);
                    }
                }),
                "/");
        Server jetty = new Server(new InetSocketAddress(InetAddress.getLoopbackAddress(), 0));
        servers.add(jetty);
        jetty.setHandler(context);
        jetty.start();
        return new Http("http://127.0.0.1:" + jetty.getURI().getPort());
    }
}
