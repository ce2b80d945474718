resources:
- config.yaml
