# kubectl kustomize --load-restrictor LoadRestrictionsNone, or put a copy of the OpenAPI file here.
openapi:
  path: ../../../schema/config.openapi.json
resources:
- ../base
patches:
- path: config.yaml
