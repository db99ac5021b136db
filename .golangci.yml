version: "2"

run:
  timeout: 10m

linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - depguard
    - durationcheck
    - errorlint
    - gocritic
    - intrange
    - misspell
    - nilnesserr
    - noctx
    - nolintlint
    - revive
    - sloglint
    - testifylint
    - unconvert
    - unparam
    - usestdlibvars
    - wastedassign
  settings:
    errcheck:
      exclude-functions:
        - (io.Closer).Close
        - (net.Listener).Close
    misspell:
      ignore-rules: [cancelled, fulfilment, mosquitto]
    # Imports point one way:
    # platform, sql <- outbox <- stock, payment, device <- order <- reconcile <- web <- main
    depguard:
      rules:
        platform:
          # The end-to-end tests play machines and providers from outside.
          files: ["${base-path}/platform/**", "!${base-path}/platform/e2e/**"]
          deny: [{pkg: vendloop/outbox}, {pkg: vendloop/stock}, {pkg: vendloop/payment}, {pkg: vendloop/device}, {pkg: vendloop/order}, {pkg: vendloop/reconcile}, {pkg: vendloop/web}]
        sql:
          files: ["${base-path}/sql/**"]
          deny: [{pkg: vendloop/outbox}, {pkg: vendloop/stock}, {pkg: vendloop/payment}, {pkg: vendloop/device}, {pkg: vendloop/order}, {pkg: vendloop/reconcile}, {pkg: vendloop/web}]
        outbox:
          files: ["${base-path}/outbox/**"]
          deny: [{pkg: vendloop/stock}, {pkg: vendloop/payment}, {pkg: vendloop/device}, {pkg: vendloop/order}, {pkg: vendloop/reconcile}, {pkg: vendloop/web}]
        stock:
          files: ["${base-path}/stock/**"]
          deny: [{pkg: vendloop/order}, {pkg: vendloop/reconcile}, {pkg: vendloop/web}, {pkg: vendloop/payment}, {pkg: vendloop/device}]
        payment:
          files: ["${base-path}/payment/**"]
          deny: [{pkg: vendloop/order}, {pkg: vendloop/reconcile}, {pkg: vendloop/web}, {pkg: vendloop/stock}, {pkg: vendloop/device}]
        device:
          files: ["${base-path}/device/**"]
          deny: [{pkg: vendloop/order}, {pkg: vendloop/reconcile}, {pkg: vendloop/web}, {pkg: vendloop/stock}, {pkg: vendloop/payment}]
        order:
          files: ["${base-path}/order/**"]
          deny: [{pkg: vendloop/reconcile}, {pkg: vendloop/web}]
        reconcile:
          files: ["${base-path}/reconcile/**"]
          deny: [{pkg: vendloop/web}]

formatters:
  enable: [gofmt, goimports]
  settings:
    goimports:
      local-prefixes: [vendloop]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
