package io.evenkeel.lab;

import static java.util.stream.Collectors.joining;

import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;

/** HBase's master, a region server and their ZooKeeper, in one JVM, on the usual ports. */
public final class Hbase {
    private static final List<String> SETTINGS = List.of(
            "hbase.unsafe.stream.capability.enforce=false",
            "hbase.master.hostname=localhost",
            "hbase.unsafe.regionserver.hostname=localhost",
            "hbase.master.info.port=-1",
            "hbase.regionserver.info.port=-1",
            "hbase.wal.provider=filesystem");

    private Hbase() {}

    /** Starts it from {@code jars}, a folder among the installed servers. */
    public static Child start(String jars, List<String> jvmOptions, String... more) {
        Path folder = Child.HOME.resolve("hbase");
        List<String> settings = new ArrayList<>(SETTINGS);
        settings.add("hbase.tmp.dir=" + folder);
        settings.addAll(List.of(more));
        configure(folder, "INFO", settings);
        List<String> arguments = new ArrayList<>(jvmOptions);
        arguments.addAll(List.of(
                "-cp", ".:" + Child.SERVERS.resolve(jars + "/*"), "org.apache.hadoop.hbase.master.HMaster", "start"));
        Child hbase = Child.java(folder, 1536, true, arguments);
        hbase.await("to start", () -> hbase.log().contains("Master has completed initialization"));
        return hbase;
    }

    /** Writes what a server or a client reads from its class path. Each setting is {@code name=value}. */
    public static void configure(Path folder, String logLevel, List<String> settings) {
        Child.write(
                folder.resolve("hbase-site.xml"),
                settings.stream()
                        .map(setting ->
                                "<property><name>" + setting.replace("=", "</name><value>") + "</value></property>")
                        .collect(joining("", "<configuration>", "</configuration>")));
        Child.write(
                folder.resolve("log4j.properties"),
                "log4j.rootLogger=" + logLevel + ",out",
                "log4j.appender.out=org.apache.log4j.ConsoleAppender",
                "log4j.appender.out.layout=org.apache.log4j.SimpleLayout");
    }
}
