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
    - forbidigo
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
    rules:
      - {linters: [forbidigo], path: 'internal/(engine|store|bench)/'}
  settings:
    exhaustive:
      default-signifies-exhaustive: true
    forbidigo:
      forbid:
        - {pattern: '\.SaveJob$', msg: only package engine stores a job}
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
          files: ["**/internal/{service,doctor,connect,batch,history,land}/*.go"]
          list-mode: lax
          allow: [
            remit/internal/service$, remit/internal/doctor$, remit/internal/connect$, remit/internal/batch$, remit/internal/history$, remit/internal/land$,
            remit/internal/api$, remit/internal/supervisor$, remit/internal/host$, remit/internal/engine$,
            remit/internal/ledger$, remit/internal/runner$, remit/internal/opencode$, remit/internal/gateway$, remit/internal/login$,
            remit/internal/layout$, remit/internal/setup$, remit/internal/withheld$, remit/internal/python$, remit/internal/testrun$,
            remit/internal/workspace$, remit/internal/store$,
            remit/internal/config$, remit/internal/scripted$, remit/internal/git$, remit/internal/sandbox$,
            remit/internal/proc$, remit/internal/redact$, remit/internal/patch$, remit/internal/debuglog$,
            remit/internal/atomicfile$, remit/internal/filelock$, remit/internal/environ$, remit/internal/realpath$, remit/internal/window$, remit/internal/tier$,
            remit/internal/protocol$, remit/internal/job$, remit/internal/evidence$, remit/internal/review$,
            remit/internal/contract$, remit/internal/change$, remit/internal/fault$, remit/internal/lists$, remit/internal/lazy$,
            remit/internal/procid$, remit/internal/suite$, remit/internal/lint$, remit/internal/rust$, remit/internal/queue$,
          ]
          deny:
            - {pkg: remit/, desc: a higher layer}
        public:
          files: ["**/internal/{api}/*.go"]
          list-mode: lax
          allow: [
            remit/internal/api$, remit/internal/supervisor$, remit/internal/host$, remit/internal/engine$,
            remit/internal/ledger$, remit/internal/runner$, remit/internal/opencode$, remit/internal/gateway$, remit/internal/login$,
            remit/internal/layout$, remit/internal/setup$, remit/internal/withheld$, remit/internal/python$, remit/internal/testrun$,
            remit/internal/workspace$, remit/internal/store$,
            remit/internal/config$, remit/internal/scripted$, remit/internal/git$, remit/internal/sandbox$,
            remit/internal/proc$, remit/internal/redact$, remit/internal/patch$, remit/internal/debuglog$,
            remit/internal/atomicfile$, remit/internal/filelock$, remit/internal/environ$, remit/internal/realpath$, remit/internal/window$, remit/internal/tier$,
            remit/internal/protocol$, remit/internal/job$, remit/internal/evidence$, remit/internal/review$,
            remit/internal/contract$, remit/internal/change$, remit/internal/fault$, remit/internal/lists$, remit/internal/lazy$,
            remit/internal/procid$, remit/internal/suite$, remit/internal/lint$, remit/internal/rust$, remit/internal/queue$,
          ]
          deny:
            - {pkg: remit/, desc: a higher layer}
        driving:
          files: ["**/internal/{supervisor,host,engine,ledger}/*.go"]
          list-mode: lax
          allow: [
            remit/internal/supervisor$, remit/internal/host$, remit/internal/engine$, remit/internal/ledger$,
            remit/internal/runner$, remit/internal/opencode$, remit/internal/gateway$, remit/internal/login$, remit/internal/layout$,
            remit/internal/setup$, remit/internal/withheld$, remit/internal/python$, remit/internal/testrun$,
            remit/internal/workspace$, remit/internal/store$, remit/internal/config$,
            remit/internal/scripted$, remit/internal/git$, remit/internal/sandbox$, remit/internal/proc$,
            remit/internal/redact$, remit/internal/patch$, remit/internal/debuglog$, remit/internal/atomicfile$,
            remit/internal/filelock$, remit/internal/environ$, remit/internal/realpath$, remit/internal/window$, remit/internal/tier$, remit/internal/protocol$,
            remit/internal/job$, remit/internal/evidence$, remit/internal/review$, remit/internal/contract$,
            remit/internal/change$, remit/internal/fault$, remit/internal/lists$, remit/internal/lazy$, remit/internal/procid$, remit/internal/suite$, remit/internal/lint$, remit/internal/rust$, remit/internal/queue$,
          ]
          deny:
            - {pkg: remit/, desc: a higher layer}
        steps:
          files: ["**/internal/{fleet,runner}/*.go"]
          list-mode: lax
          allow: [
            remit/internal/fleet$, remit/internal/runner$, remit/internal/opencode$, remit/internal/gateway$, remit/internal/login$,
            remit/internal/layout$, remit/internal/setup$, remit/internal/withheld$, remit/internal/python$, remit/internal/testrun$,
            remit/internal/workspace$, remit/internal/config$,
            remit/internal/scripted$, remit/internal/git$, remit/internal/sandbox$, remit/internal/proc$,
            remit/internal/redact$, remit/internal/patch$, remit/internal/debuglog$, remit/internal/atomicfile$,
            remit/internal/filelock$, remit/internal/environ$, remit/internal/realpath$, remit/internal/window$, remit/internal/tier$, remit/internal/protocol$,
            remit/internal/job$, remit/internal/evidence$, remit/internal/review$, remit/internal/contract$,
            remit/internal/change$, remit/internal/fault$, remit/internal/lists$, remit/internal/lazy$, remit/internal/procid$, remit/internal/suite$, remit/internal/lint$, remit/internal/rust$, remit/internal/queue$,
          ]
          deny:
            - {pkg: remit/, desc: a higher layer or the store}
        tools:
          files: ["**/internal/{opencode,gateway,login,layout,setup,withheld,python,testrun,workspace,store,config,scripted}/*.go"]
          list-mode: lax
          allow: [
            remit/internal/opencode$, remit/internal/gateway$, remit/internal/login$, remit/internal/layout$, remit/internal/setup$, remit/internal/withheld$, remit/internal/python$, remit/internal/testrun$,
            remit/internal/workspace$, remit/internal/store$, remit/internal/config$, remit/internal/scripted$,
            remit/internal/git$, remit/internal/sandbox$, remit/internal/proc$, remit/internal/redact$,
            remit/internal/patch$, remit/internal/debuglog$, remit/internal/atomicfile$, remit/internal/filelock$,
            remit/internal/environ$, remit/internal/realpath$, remit/internal/window$, remit/internal/tier$, remit/internal/protocol$, remit/internal/job$,
            remit/internal/evidence$, remit/internal/review$, remit/internal/contract$, remit/internal/change$,
            remit/internal/fault$, remit/internal/lists$, remit/internal/lazy$, remit/internal/procid$, remit/internal/suite$, remit/internal/lint$, remit/internal/rust$, remit/internal/queue$,
          ]
          deny:
            - {pkg: remit/, desc: a higher layer}
        base:
          files: ["**/internal/{git,sandbox,proc,redact,patch,debuglog,atomicfile,filelock,environ,realpath,window}/*.go"]
          list-mode: lax
          allow: [
            remit/internal/git$, remit/internal/sandbox$, remit/internal/proc$, remit/internal/redact$,
            remit/internal/patch$, remit/internal/debuglog$, remit/internal/atomicfile$, remit/internal/filelock$,
            remit/internal/environ$, remit/internal/realpath$, remit/internal/window$, remit/internal/tier$, remit/internal/protocol$, remit/internal/job$,
            remit/internal/evidence$, remit/internal/review$, remit/internal/contract$, remit/internal/change$,
            remit/internal/fault$, remit/internal/lists$, remit/internal/lazy$, remit/internal/procid$, remit/internal/suite$, remit/internal/lint$, remit/internal/rust$, remit/internal/queue$,
          ]
          deny:
            - {pkg: remit/, desc: a higher layer}
        rules:
          files: ["**/internal/{protocol,job,evidence,review,contract,change,fault,lists,lazy,procid,suite,lint,rust,queue}/*.go", "!$test"]
          list-mode: lax
          allow: [
            remit/internal/protocol$, remit/internal/job$, remit/internal/evidence$, remit/internal/review$,
            remit/internal/contract$, remit/internal/change$, remit/internal/fault$, remit/internal/lists$, remit/internal/lazy$,
            remit/internal/procid$, remit/internal/suite$, remit/internal/lint$, remit/internal/rust$, remit/internal/queue$,
            net/netip$,
          ]
          deny:
            - {pkg: remit/, desc: a higher layer}
            - {pkg: os, desc: rules do no I/O}
            - {pkg: net, desc: rules do no I/O}
            - {pkg: database/sql, desc: rules do no I/O}
