SQLC := go run github.com/sqlc-dev/sqlc/cmd/sqlc@v1.31.1
# The race detector needs a C compiler; without one the tests still run.
RACE := $(if $(filter 1,$(shell go env CGO_ENABLED)),-race)
# Built as the tests are, so that a new machine compiles each package once.
LINT := go run -exec 'env GOFLAGS=$(RACE)' github.com/golangci/golangci-lint/v2/cmd/golangci-lint@v2.15.0
PLATFORMS := linux/amd64 linux/arm64 darwin/amd64 darwin/arm64

.PHONY: build dist demo test chaos soak lint generate check-generated servers test-servers

build:
	go build -o vendloop .

dist:
	go run ./platform/dist archives $(PLATFORMS)

# exec, so that a signal to make reaches the demo and it can stop its servers.
demo: servers build
	@exec ./vendloop demo

test: test-servers
	go test $(RACE) -count=1 -p 2 -parallel 4 -timeout 12m ./...

# The long run of faults. SEED repeats the schedule of an earlier run.
chaos: servers
	go test -count=1 -timeout 90m -v ./platform/e2e/chaos -run '^TestFaults$$' -faults 500 -orders 100000 $(if $(SEED),-seed $(SEED))

soak: servers
	go test -count=1 -timeout 90m -v ./platform/e2e/chaos -run '^TestSoak$$' -soak 30m

lint:
	go vet $(RACE) ./...
	$(LINT) run

generate:
	$(SQLC) generate

check-generated:
	$(SQLC) diff
	go mod tidy -diff

servers:
	@.ci/install-servers

test-servers:
	@.ci/install-servers --for-tests
