version: "2"
linters:
  enable: [bodyclose, copyloopvar, errorlint, gocritic, misspell, nolintlint, revive, unconvert, unparam, usestdlibvars]
  settings:
    errcheck:
      # Test helpers that return the refusal which they have asserted.
      exclude-functions:
        - (*github.com/stilegate/stilegate/enforce_test.desk).refuses
        - github.com/stilegate/stilegate/enforce_test.refusal
  exclusions:
    presets: [std-error-handling]
formatters:
  enable: [gofmt]
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
