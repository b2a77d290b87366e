apiVersion: v2
name: belay-worker
description: Belay's workers for one cluster, against your own Temporal
version: 0.1.0
