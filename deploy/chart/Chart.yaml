apiVersion: v2
name: belay-worker
description: Belay's controller, its workers and its console, for one cluster
version: 0.1.0
