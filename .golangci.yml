version: "2"

run:
  timeout: 15m
  build-tags: [grpcnotrace, conformance, operators, kinds, heavy, hosts, collector, slow, mutants, bench]

linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - depguard
    - durationcheck
    - errorlint
    - misspell
    - nolintlint
    - revive
    - unconvert
    - usestdlibvars
    - wastedassign
  settings:
    # Imports point down these layers:
    #
    #   provider
    #   cli, gen
    #   bridge
    #   admin
    #   controller
    #   server, network, logs
    #   placement
    #   translate
    #   cluster
    #   provider/config
    #   plugins
    #   kinds
    #   provider/plugin
    #   the leaves: fault, filewatch, marks, merge, metrics, recent, version, yamlfile
    #
    # Each rule denies one layer to all but itself and those above it. So a new folder is a leaf until it is listed.
    depguard:
      rules:
        provider:
          files: [&below "**/provider/{internal,config,plugin}/**", "!$test"]
          deny:
            - {pkg: github.com/farnode/farnode/provider$, desc: &down "imports point down the layers in .golangci.yml"}
        commands:
          files: [*below, "!$test", "!**/provider/internal/{cli,gen}/**"]
          deny:
            - {pkg: github.com/farnode/farnode/provider/internal/cli, desc: *down}
            - {pkg: github.com/farnode/farnode/provider/internal/gen, desc: *down}
        bridge:
          files: [*below, "!$test", "!**/provider/internal/{cli,gen,bridge}/**"]
          deny:
            - {pkg: github.com/farnode/farnode/provider/internal/bridge, desc: *down}
        admin:
          files: [*below, "!$test", "!**/provider/internal/{cli,gen,bridge,admin}/**"]
          deny:
            - {pkg: github.com/farnode/farnode/provider/internal/admin, desc: *down}
        # admin is left out of the next two, so that what a person runs needs no reconciler and no server.
        controller:
          files: [*below, "!$test", "!**/provider/internal/{cli,gen,bridge,controller}/**"]
          deny:
            - {pkg: github.com/farnode/farnode/provider/internal/controller, desc: *down}
        server:
          files: [*below, "!$test", "!**/provider/internal/{cli,gen,bridge,controller,server,network,logs}/**"]
          deny:
            - {pkg: github.com/farnode/farnode/provider/internal/server, desc: *down}
        network:
          files: [*below, "!$test", "!**/provider/internal/{cli,gen,bridge,admin,controller,server,network,logs}/**"]
          deny:
            - {pkg: github.com/farnode/farnode/provider/internal/network, desc: *down}
        logs:
          files: [*below, "!$test", "!**/provider/internal/{cli,gen,bridge,controller,server,network,logs}/**"]
          deny:
            - {pkg: github.com/farnode/farnode/provider/internal/logs, desc: *down}
        placement:
          files: [*below, "!$test", "!**/provider/internal/{cli,gen,bridge,admin,controller,server,network,logs,placement}/**"]
          deny:
            - {pkg: github.com/farnode/farnode/provider/internal/placement, desc: *down}
        translate:
          files: [*below, "!$test", "!**/provider/internal/{cli,gen,bridge,admin,controller,server,network,logs,placement,translate}/**"]
          deny:
            - {pkg: github.com/farnode/farnode/provider/internal/translate, desc: *down}
        cluster:
          files: [*below, "!$test", "!**/provider/internal/{cli,gen,bridge,admin,controller,server,network,logs,placement,translate,cluster}/**"]
          deny:
            - {pkg: github.com/farnode/farnode/provider/internal/cluster, desc: *down}
        config:
          files: [*below, "!$test", "!**/provider/internal/{cli,gen,bridge,admin,controller,server,network,logs,placement,translate,cluster}/**",
            "!**/provider/config/**"]
          deny:
            - {pkg: github.com/farnode/farnode/provider/config, desc: *down}
        plugins:
          files: [*below, "!$test", "!**/provider/internal/{cli,gen,bridge,admin,controller,server,network,logs,placement,translate,cluster,plugins}/**",
            "!**/provider/config/**",
            "!**/provider/plugin/{sidecar,wasm}/**"]
          deny:
            - {pkg: github.com/farnode/farnode/provider/internal/plugins, desc: *down}
        # These two are the other end of the plugins' protocol, and may import only that of the layer.
        plugin-runtimes:
          files: ["**/provider/plugin/{sidecar,wasm}/**", "!$test"]
          list-mode: lax
          allow: [github.com/farnode/farnode/provider/internal/plugins/protocol]
          deny:
            - {pkg: github.com/farnode/farnode/provider/internal/plugins, desc: *down}
        kinds:
          files: [*below, "!$test", "!**/provider/internal/{cli,gen,bridge,admin,controller,server,network,logs,placement,translate,cluster,plugins,kinds}/**",
            "!**/provider/config/**"]
          deny:
            - {pkg: github.com/farnode/farnode/provider/internal/kinds, desc: *down}
        plugin:
          files: [*below, "!$test", "!**/provider/internal/{cli,gen,bridge,admin,controller,server,network,logs,placement,translate,cluster,plugins,kinds}/**",
            "!**/provider/{config,plugin}/**"]
          deny:
            - {pkg: github.com/farnode/farnode/provider/plugin, desc: *down}
        pure:
          files: ["**/provider/internal/{placement,translate}/**"]
          deny:
            - {pkg: k8s.io/client-go, desc: "placement and translate are pure, and talk to no cluster"}
    nolintlint:
      require-explanation: true
      require-specific: true
  exclusions:
    presets: [std-error-handling]

formatters:
  enable: [gofmt, goimports]
  settings:
    goimports:
      local-prefixes: [github.com/farnode/farnode]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
