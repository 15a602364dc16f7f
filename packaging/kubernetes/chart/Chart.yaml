apiVersion: v2
name: stackweave
description: A continuous, system-wide CPU profiler on each node
version: 0.1.0
appVersion: 0.1.0
