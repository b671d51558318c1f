package io.evenkeel.gravitino.lab;

import java.util.List;

/** A metalake with one of each thing in it, whose names are the metalake's too. */
final class Lake {
    static final List<String> KINDS = List.of("metalake", "catalog", "schema", "model", "tag", "policy");

    final String name;
    private final Http maker;

    Lake(Http maker, String name) {
        this.maker = maker;
        this.name = name;
        KINDS.forEach(kind -> make(maker, kind, name, "old").ok());
    }

    String path(String kind) {
        return path(kind, name);
    }

    String path(String kind, String itsName) {
        return collection(kind) + "/" + itsName;
    }

    /** Where the catalog's tags are attached and listed. */
    String attached() {
        return path("metalake") + "/objects/catalog/" + name + "/tags";
    }

    Http.Answer make(Http server, String kind, String itsName, String mark) {
        String more = kind.equals("catalog")
                ? ",'type':'model','provider':'model'"
                : kind.equals("policy")
                        ? ",'policyType':'custom','enabled':true,'content':{'supportedObjectTypes':['catalog'],'customRules':{'a':'b'}}"
                        : "";
        String properties = kind.equals("policy") ? "" : ",'properties':{'mark':'" + mark + "'}";
        return server.send(
                "POST",
                collection(kind),
                "{'name':'" + itsName + "','comment':'" + mark + "'" + properties + more + "}");
    }

    static Http.Answer mark(Http server, String kind, String path, String mark) {
        return update(
                server,
                path,
                kind.equals("policy")
                        ? "'updateComment','newComment':'" + mark + "'"
                        : "'setProperty','property':'mark','value':'" + mark + "'");
    }

    static String markOf(String kind, Http.Answer answer) {
        return answer.status == 404 ? "gone" : answer.ok().text(kind.equals("policy") ? "comment" : "mark");
    }

    String markOn(Http server, String kind) {
        return markOf(kind, server.get(path(kind)));
    }

    Http.Answer mark(String kind, String mark) {
        return mark(maker, kind, path(kind), mark);
    }

    Http.Answer rename(String kind) {
        return update(maker, path(kind), "'rename','newName':'" + name + "_renamed'");
    }

    Http.Answer disable(String kind) {
        return maker.send("PATCH", path(kind), kind.equals("policy") ? "{'enable':false}" : "{'inUse':false}")
                .ok();
    }

    Http.Answer drop(String kind) {
        return maker.send("DELETE", path(kind) + "?force=true&cascade=true", "").ok();
    }

    private static Http.Answer update(Http server, String path, String change) {
        return server.send("PUT", path, "{'updates':[{'@type':" + change + "}]}")
                .ok();
    }

    private String collection(String kind) {
        switch (kind) {
            case "metalake":
                return "";
            case "schema":
                return path("catalog") + "/schemas";
            case "model":
                return path("schema") + "/models";
            case "policy":
                return path("metalake") + "/policies";
            default:
                return path("metalake") + "/" + kind + "s";
        }
    }
}
