apiVersion: farnode.dev/v1alpha1
kind: RuntimePlugin
plugin: billing
grpc: localhost:7070
