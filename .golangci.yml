version: "2"

run:
  tests: true
  allow-parallel-runners: true

formatters:
  enable: [gofumpt, goimports]
  settings:
    gofumpt:
      module-path: remit
    goimports:
      local-prefixes: [remit]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0

linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - depguard
    - durationcheck
    - errorlint
    - exhaustive
    - gocritic
    - gocognit
    - intrange
    - misspell
    - modernize
    - nolintlint
    - revive
    - rowserrcheck
    - thelper
    - unconvert
    - unparam
    - usestdlibvars
  exclusions:
    # Closing what was only read, and printing, have no useful failure.
    presets: [std-error-handling]
  settings:
    exhaustive:
      default-signifies-exhaustive: true
    gocognit:
      min-complexity: 30
    nolintlint:
      require-explanation: true
      require-specific: true
    depguard:
      # Imports point down the table in docs/architecture.md.
      rules:
        light:
          files: ["$all", "!**/cmd/remit-fleet/*.go", "!**/internal/fleet/*.go"]
          deny:
            - {pkg: remit/internal/fleet, desc: only remit-fleet links the fleet}
            - {pkg: go.temporal.io, desc: only remit-fleet links the fleet}
            - {pkg: gocloud.dev, desc: only remit-fleet links the fleet}
        use-cases:
          files: ["**/internal/{doctor,service,batch}/*.go"]
          deny:
            - {pkg: remit/internal/cli, desc: a higher layer}
            - {pkg: remit/internal/demo, desc: a higher layer}
            - {pkg: remit/internal/mcp, desc: a higher layer}
            - {pkg: remit/internal/connect, desc: a higher layer}
            - {pkg: remit/internal/guard, desc: a higher layer}
            - {pkg: remit/internal/report, desc: a higher layer}
            - {pkg: remit/internal/watch, desc: a higher layer}
            - {pkg: remit/internal/display, desc: a higher layer}
        driving:
          files: ["**/internal/{supervisor,ledger}/*.go"]
          deny:
            - {pkg: remit/internal/cli, desc: a higher layer}
            - {pkg: remit/internal/demo, desc: a higher layer}
            - {pkg: remit/internal/mcp, desc: a higher layer}
            - {pkg: remit/internal/connect, desc: a higher layer}
            - {pkg: remit/internal/guard, desc: a higher layer}
            - {pkg: remit/internal/report, desc: a higher layer}
            - {pkg: remit/internal/watch, desc: a higher layer}
            - {pkg: remit/internal/display, desc: a higher layer}
            - {pkg: remit/internal/doctor, desc: a higher layer}
            - {pkg: remit/internal/service, desc: a higher layer}
            - {pkg: remit/internal/batch, desc: a higher layer}
        steps:
          files: ["**/internal/{fleet,runner}/*.go"]
          deny:
            - {pkg: remit/internal/cli, desc: a higher layer}
            - {pkg: remit/internal/demo, desc: a higher layer}
            - {pkg: remit/internal/mcp, desc: a higher layer}
            - {pkg: remit/internal/connect, desc: a higher layer}
            - {pkg: remit/internal/guard, desc: a higher layer}
            - {pkg: remit/internal/report, desc: a higher layer}
            - {pkg: remit/internal/watch, desc: a higher layer}
            - {pkg: remit/internal/display, desc: a higher layer}
            - {pkg: remit/internal/doctor, desc: a higher layer}
            - {pkg: remit/internal/service, desc: a higher layer}
            - {pkg: remit/internal/batch, desc: a higher layer}
            - {pkg: remit/internal/supervisor, desc: a higher layer}
            - {pkg: remit/internal/ledger, desc: a higher layer}
            - {pkg: remit/internal/store, desc: a runner has no access to the store}
        tools:
          files: ["**/internal/{opencode,login,layout,setup,workspace,store,config,scripted}/*.go"]
          deny:
            - {pkg: remit/internal/cli, desc: a higher layer}
            - {pkg: remit/internal/demo, desc: a higher layer}
            - {pkg: remit/internal/mcp, desc: a higher layer}
            - {pkg: remit/internal/connect, desc: a higher layer}
            - {pkg: remit/internal/guard, desc: a higher layer}
            - {pkg: remit/internal/report, desc: a higher layer}
            - {pkg: remit/internal/watch, desc: a higher layer}
            - {pkg: remit/internal/display, desc: a higher layer}
            - {pkg: remit/internal/doctor, desc: a higher layer}
            - {pkg: remit/internal/service, desc: a higher layer}
            - {pkg: remit/internal/batch, desc: a higher layer}
            - {pkg: remit/internal/supervisor, desc: a higher layer}
            - {pkg: remit/internal/ledger, desc: a higher layer}
            - {pkg: remit/internal/fleet, desc: a higher layer}
            - {pkg: remit/internal/runner, desc: a higher layer}
        base:
          files: ["**/internal/{git,sandbox,proc,debuglog,redact,environ,realpath,atomicfile}/*.go"]
          deny:
            - {pkg: remit/internal/cli, desc: a higher layer}
            - {pkg: remit/internal/demo, desc: a higher layer}
            - {pkg: remit/internal/mcp, desc: a higher layer}
            - {pkg: remit/internal/connect, desc: a higher layer}
            - {pkg: remit/internal/guard, desc: a higher layer}
            - {pkg: remit/internal/report, desc: a higher layer}
            - {pkg: remit/internal/watch, desc: a higher layer}
            - {pkg: remit/internal/display, desc: a higher layer}
            - {pkg: remit/internal/doctor, desc: a higher layer}
            - {pkg: remit/internal/service, desc: a higher layer}
            - {pkg: remit/internal/batch, desc: a higher layer}
            - {pkg: remit/internal/supervisor, desc: a higher layer}
            - {pkg: remit/internal/ledger, desc: a higher layer}
            - {pkg: remit/internal/fleet, desc: a higher layer}
            - {pkg: remit/internal/runner, desc: a higher layer}
            - {pkg: remit/internal/opencode, desc: a higher layer}
            - {pkg: remit/internal/setup, desc: a higher layer}
            - {pkg: remit/internal/workspace, desc: a higher layer}
            - {pkg: remit/internal/store, desc: a higher layer}
            - {pkg: remit/internal/config, desc: a higher layer}
            - {pkg: remit/internal/scripted, desc: a higher layer}
            - {pkg: remit/internal/layout, desc: a higher layer}
        rules:
          files: ["**/internal/{protocol,job,review,contract,change,fault,procid}/*.go"]
          deny:
            - {pkg: remit/internal/cli, desc: a higher layer}
            - {pkg: remit/internal/demo, desc: a higher layer}
            - {pkg: remit/internal/mcp, desc: a higher layer}
            - {pkg: remit/internal/connect, desc: a higher layer}
            - {pkg: remit/internal/guard, desc: a higher layer}
            - {pkg: remit/internal/report, desc: a higher layer}
            - {pkg: remit/internal/watch, desc: a higher layer}
            - {pkg: remit/internal/display, desc: a higher layer}
            - {pkg: remit/internal/doctor, desc: a higher layer}
            - {pkg: remit/internal/service, desc: a higher layer}
            - {pkg: remit/internal/batch, desc: a higher layer}
            - {pkg: remit/internal/supervisor, desc: a higher layer}
            - {pkg: remit/internal/ledger, desc: a higher layer}
            - {pkg: remit/internal/fleet, desc: a higher layer}
            - {pkg: remit/internal/runner, desc: a higher layer}
            - {pkg: remit/internal/opencode, desc: a higher layer}
            - {pkg: remit/internal/setup, desc: a higher layer}
            - {pkg: remit/internal/workspace, desc: a higher layer}
            - {pkg: remit/internal/store, desc: a higher layer}
            - {pkg: remit/internal/config, desc: a higher layer}
            - {pkg: remit/internal/scripted, desc: a higher layer}
            - {pkg: remit/internal/layout, desc: a higher layer}
            - {pkg: remit/internal/git, desc: a higher layer}
            - {pkg: remit/internal/sandbox, desc: a higher layer}
            - {pkg: remit/internal/proc$, desc: a higher layer}
            - {pkg: remit/internal/redact, desc: a higher layer}
            - {pkg: os, desc: rules do no I/O}
            - {pkg: net, desc: rules do no I/O}
            - {pkg: database/sql, desc: rules do no I/O}
