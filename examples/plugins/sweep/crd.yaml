# A made-up kind, as a team's own operator might have it: it runs the trials of a parameter search.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: sweeps.ml.example.com
spec:
  group: ml.example.com
  scope: Namespaced
  names: {kind: Sweep, plural: sweeps}
  versions:
  - name: v1
    served: true
    storage: true
    subresources: {status: {}}
    schema:
      openAPIV3Schema:
        type: object
        properties:
          spec:
            type: object
            properties:
              parallelism: {type: integer}
              trialTemplate: {type: object, x-kubernetes-preserve-unknown-fields: true}
              results:
                type: object
                properties:
                  url: {type: string}
                  secretName: {type: string}
          status:
            type: object
            properties:
              phase: {type: string}
              message: {type: string}
