<?xml version="1.0" encoding="UTF-8"?>
<project xmlns="http://maven.apache.org/POM/4.0.0" xmlns:xsi="http://www.w3.org/2001/XMLSchema-instance"
         xsi:schemaLocation="http://maven.apache.org/POM/4.0.0 https://maven.apache.org/xsd/maven-4.0.0.xsd">
  <modelVersion>4.0.0</modelVersion>

  <parent>
    <groupId>io.evenkeel</groupId>
    <artifactId>evenkeel-integration</artifactId>
    <version>0.1.0</version>
    <relativePath>../../pom.xml</relativePath>
  </parent>
  <artifactId>evenkeel-gravitino</artifactId>
  <name>Evenkeel for Gravitino</name>

  <!-- Gravitino's server is not taken from Maven. scripts/tools.sh sets gravitino.libs and gravitino.version. -->
  <properties>
    <maven.compiler.release>17</maven.compiler.release>
  </properties>

  <dependencies>
    <dependency>
      <groupId>io.evenkeel</groupId>
      <artifactId>evenkeel-gravitino-core</artifactId>
      <version>${project.version}</version>
    </dependency>
    <dependency>
      <groupId>org.apache.gravitino</groupId>
      <artifactId>gravitino-api</artifactId>
      <version>${gravitino.version}</version>
      <scope>system</scope>
      <systemPath>${gravitino.libs}/gravitino-api-${gravitino.version}.jar</systemPath>
    </dependency>
    <dependency>
      <groupId>org.apache.gravitino</groupId>
      <artifactId>gravitino-common</artifactId>
      <version>${gravitino.version}</version>
      <scope>system</scope>
      <systemPath>${gravitino.libs}/gravitino-common-${gravitino.version}.jar</systemPath>
    </dependency>
    <dependency>
      <groupId>org.apache.gravitino</groupId>
      <artifactId>gravitino-core</artifactId>
      <version>${gravitino.version}</version>
      <scope>system</scope>
      <systemPath>${gravitino.libs}/gravitino-core-${gravitino.version}.jar</systemPath>
    </dependency>
    <dependency>
      <groupId>org.apache.gravitino</groupId>
      <artifactId>gravitino-server-common</artifactId>
      <version>${gravitino.version}</version>
      <scope>system</scope>
      <systemPath>${gravitino.libs}/gravitino-server-common-${gravitino.version}.jar</systemPath>
    </dependency>
    <dependency>
      <groupId>com.github.ben-manes.caffeine</groupId>
      <artifactId>caffeine</artifactId>
      <version>2.9.3</version>
      <scope>provided</scope>
    </dependency>
    <dependency>
      <groupId>javax.servlet</groupId>
      <artifactId>javax.servlet-api</artifactId>
      <version>3.1.0</version>
      <scope>provided</scope>
    </dependency>
  </dependencies>
</project>
