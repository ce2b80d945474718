version: "2"

run:
  timeout: 15m
  build-tags: [grpcnotrace, operators, heavy, mutants, bench]

linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - durationcheck
    - errorlint
    - misspell
    - nolintlint
    - revive
    - unconvert
    - usestdlibvars
    - wastedassign
  settings:
    nolintlint:
      require-explanation: true
      require-specific: true
  exclusions:
    presets: [std-error-handling]
    rules:
      # unused cannot follow calls through the generic interface kind[T], and reports all that implements it.
      - path: provider/internal/controller/workload/
        linters: [unused]

formatters:
  enable: [gofmt, goimports]
  settings:
    goimports:
      local-prefixes: [github.com/farnode/farnode]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
