GOLANGCI_LINT := github.com/golangci/golangci-lint/v2/cmd/golangci-lint@v2.15.0
MODULES := . $(dir $(shell find * -mindepth 1 -name go.mod -not -path 'bin/*' -not -path 'dist/*' | sort))
PLATFORMS := linux-amd64 linux-arm64 darwin-amd64 darwin-arm64 windows-amd64 windows-arm64
# Releases are built, and checked for vulnerabilities, with this toolchain.
RELEASE_GO := go1.26.10
SOURCE = https://$(shell go list -m)/tree/$(shell git rev-parse HEAD 2>/dev/null || echo HEAD)
VERSION = $(shell git describe --tags --always --dirty 2>/dev/null || echo devel)

.PHONY: dist manual test lint vet bench

# Without PostgreSQL or the MCP servers their tests skip, except in CI.
test:
	@.ci/postgres || [ -z "$$CI" ]
	@.ci/mcp/install || [ -z "$$CI" ]
	@set -e; for m in $(MODULES); do (cd $$m && go test ./...); done
	@.ci/skipped

vet:
	@set -e; for m in $(MODULES); do (cd $$m && go vet ./...); done
	GOOS=darwin go build ./...
	GOOS=windows go build ./...

lint: bin/golangci-lint
	@set -e; for m in $(MODULES); do (cd $$m && $(CURDIR)/bin/golangci-lint run ./...); done

bin/golangci-lint: Makefile
	GOBIN=$(CURDIR)/bin go install $(GOLANGCI_LINT)

bench:
	@.ci/postgres || true # without it, its rows say "not measured"
	cd bench && go run . -calls "$(abspath $(CALLS))" $(ARGS)

# An archive for each of PLATFORMS, with the program and its manual.
dist:
	rm -rf dist
	@set -e; version=$(VERSION); for p in $(PLATFORMS); do \
		name=stilegate-$$version-$$p; echo $$name; mkdir -p dist/$$name; \
		GOTOOLCHAIN=$(RELEASE_GO) CGO_ENABLED=0 GOOS=$${p%-*} GOARCH=$${p#*-} go build -buildvcs=auto -trimpath -ldflags='-s -w' -o dist/$$name/ ./cmd/stilegate; \
		$(MAKE) -s manual TO=dist/$$name; \
		case $$p in windows-*) (cd dist && zip -qr $$name.zip $$name);; *) tar -C dist -czf dist/$$name.tar.gz $$name;; esac; \
		rm -r dist/$$name; \
	done
	cd dist && shasum -a 256 stilegate-* > SHA256SUMS

# Copies the manual into the folder TO. An archive has no source, so links to that go to the repository.
manual:
	cp -R README.md docs "$(or $(TO),$(error name a folder with TO=))"
	cd "$(TO)" && perl -pi -e 's{\]\((?:\.\./|(?=examples\b))}{]($(SOURCE)/}g' README.md docs/*.md
