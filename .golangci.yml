version: "2"
linters:
  enable: [bodyclose, copyloopvar, errorlint, gocritic, misspell, nolintlint, revive, unconvert, unparam, usestdlibvars]
  exclusions:
    presets: [std-error-handling]
    rules:
      # These test helpers return the refusal that they have already asserted.
      - {path: _test\.go, linters: [errcheck], source: '\b(refuses|refusal)\('}
formatters:
  enable: [gofmt]
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
