apiVersion: v2
name: evenkeel
description: Servers that keep metadata in memory, in step through the database that they share
type: application
version: 0.1.0
appVersion: 0.1.0
