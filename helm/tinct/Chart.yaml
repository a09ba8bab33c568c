apiVersion: v2
name: tinct
description: Content-aware photo looks and studio portraits, as a gRPC gateway over four services
type: application
version: 1.1.0
appVersion: "1.1.0"
# gRPC probes are stable from 1.27.
kubeVersion: ">=1.27.0-0"
