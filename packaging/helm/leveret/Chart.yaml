apiVersion: v2
name: leveret
description: A message broker for AMQP 0-9-1 clients, on one node or as a cluster
type: application
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">=1.25.0-0"
