apiVersion: v2
name: belay-worker
description: Belay's controller, its workers and its console, for one cluster
version: 0.1.0
# The release whose image is the default. A release is made only from a commit that has its tag here.
appVersion: v0.1.0
