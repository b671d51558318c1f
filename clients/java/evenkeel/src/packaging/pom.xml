<?xml version="1.0" encoding="UTF-8"?>
<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>
  <groupId>io.evenkeel</groupId>
  <artifactId>evenkeel</artifactId>
  <version>@version@</version>
  <name>Evenkeel client</name>
  <description>The Java client with its engine, and its libraries relocated.</description>
  <licenses>
    <license><name>MIT</name></license>
    <license><name>Apache-2.0</name></license>
  </licenses>
  <dependencies>
    <dependency>
      <groupId>org.slf4j</groupId>
      <artifactId>slf4j-api</artifactId>
      <version>@slf4j.version@</version>
    </dependency>
  </dependencies>
</project>
