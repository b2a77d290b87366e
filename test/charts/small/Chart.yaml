apiVersion: v2
name: small
version: 1.0.0
description: Five ConfigMaps, for benchmarks of many releases.
