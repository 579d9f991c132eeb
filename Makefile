GOLANGCI_LINT := github.com/golangci/golangci-lint/v2/cmd/golangci-lint@v2.15.0
MODULES := $(dir $(shell find . -name go.mod -not -path '*/testdata/*' -not -path './.*' | sort))

.PHONY: test lint vet bench mcp-tools

test: mcp-tools
	@.ci/postgres
	@set -e; for m in $(MODULES); do (cd $$m && go test ./...); done

# The npm servers and conformance suite. Without them their tests skip, except in CI.
mcp-tools:
	.ci/mcp/install || [ "$$CI" != true ]

vet:
	@set -e; for m in $(MODULES); do (cd $$m && go vet ./...); done
	GOOS=darwin go build ./...
	GOOS=windows go build ./...

lint: bin/golangci-lint
	@set -e; for m in $(MODULES); do (cd $$m && $(CURDIR)/bin/golangci-lint run ./...); done

bin/golangci-lint: Makefile
	GOBIN=$(CURDIR)/bin go install $(GOLANGCI_LINT)

bench:
	@.ci/postgres
	cd bench && go run . -calls "$(abspath $(CALLS))" $(ARGS)
