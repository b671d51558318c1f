package io.evenkeel.gravitino.lab;

import io.evenkeel.lab.Child;
import io.evenkeel.lab.Report;
import io.evenkeel.lab.Wait;
import java.nio.file.Path;
import java.util.function.Consumer;
import java.util.function.Predicate;
import java.util.stream.Stream;

/** Authorization, on servers whose writes settle. So no request brings a version, and none waits. */
final class Rights {
    private Rights() {}

    static void run() {
        Pair pair = new Pair(
                Server.OURS,
                "evenkeel.settle=true",
                "authorization.enable=true",
                "authorization.serviceAdmins=admin",
                "authenticators=simple");
        Http admin = pair.a.api.as("admin");
        Lake lake = new Lake(admin, "rights");
        String metalake = lake.path("metalake");
        Stream.of("first", "second").forEach(user -> admin.send("POST", metalake + "/users", "{'name':'" + user + "'}")
                .ok());
        Predicate<String> mayRead = user -> pair.b.api.as(user).get(lake.path("catalog")).status == 200;
        Consumer<String> giveTo =
                user -> admin.send("PUT", metalake + "/owners/catalog/rights", "{'name':'" + user + "','type':'USER'}")
                        .ok();

        boolean holds = !mayRead.test("first");
        for (int round = 0; round < 10; round++) {
            String owner = round % 2 == 0 ? "first" : "second";
            giveTo.accept(owner);
            holds &= mayRead.test("first") == owner.equals("first") && mayRead.test("second") == owner.equals("second");
        }
        Report.check(holds, "the other server's authorizer follows each change of owner at once");

        lake.drop("catalog");
        lake.make(admin, "catalog", lake.name, "new").ok();
        Report.check(!mayRead.test("second"), "the owner of a dropped catalog has no right to its successor");

        String use = "'privileges':[{'name':'USE_CATALOG','condition':'ALLOW'}]";
        admin.send(
                        "POST",
                        metalake + "/roles",
                        "{'name':'reader','securableObjects':[{'fullName':'rights','type':'CATALOG'," + use + "}]}")
                .ok();
        admin.send("PUT", metalake + "/permissions/users/first/grant", "{'roleNames':['reader']}")
                .ok();
        boolean isGranted = mayRead.test("first")
                && pair.b.api.as("first").get(metalake + "/catalogs").body.contains("rights");
        Http.Answer revoked = admin.send(
                        "PUT", metalake + "/permissions/roles/reader/catalog/rights/revoke", "{" + use + "}")
                .ok();
        Report.check(
                isGranted
                        && !mayRead.test("first")
                        && revoked.header("Evenkeel-Settled").equals("true"),
                "a role's grant and its revocation are followed");

        Path dump = Child.HOME.resolve("rights.sql");
        pair.database.dump(dump);
        admin.send("PUT", metalake + "/permissions/roles/reader/catalog/rights/grant", "{" + use + "}")
                .ok();
        admin.send("PUT", metalake + "/permissions/users/second/grant", "{'roleNames':['reader']}")
                .ok();
        boolean hadRight = mayRead.test("first") && mayRead.test("second");
        pair.database.restore(dump);
        double seconds = Wait.until("the rights to go", () -> !mayRead.test("first") && !mayRead.test("second"));
        Report.check(hadRight && seconds < Server.LEASE, "a restore takes back the grants that it discards");

        Http other = pair.b.api.as("admin");
        admin.send("POST", metalake + "/groups", "{'name':'team'}").ok();
        lake.make(admin, "schema", lake.name, "new").ok();
        admin.send("PUT", metalake + "/owners/schema/rights.rights", "{'name':'team','type':'GROUP'}")
                .ok();
        other.get(lake.path("catalog") + "/schemas").ok();
        Report.check(
                other.get(metalake + "/owners/schema/rights.rights").body.contains("team"),
                "a listing does not hide an owner that is a group");

        lake.markOn(other, "tag");
        pair.b.child.signalAll("STOP");
        Http.Answer written = lake.mark("tag", "new");
        pair.b.child.signalAll("CONT");
        Report.check(
                written.header("Evenkeel-Settled").equals("true")
                        && lake.markOn(other, "tag").equals("new"),
                "a write outwaits a frozen server, whose first read on waking has it");
        pair.kill();
    }
}
