# The interpreter for .venv. By default scripts/find-python finds or installs the version in .python-version.
PYTHON ?=
# A directory of photos for `make evaluate`, `make bench` and `make load`; docs/development.md gives its layout.
PHOTOS ?= ../shared/photos
# Optional: another release's looks of those photos, for one more row of the rating sheets.
BASELINE ?=

BIN := .venv/bin
PROTOC := $(BIN)/python -m grpc_tools.protoc -Iprotos protos/tinct/v1/*.proto
COMPILE := $(BIN)/uv pip compile -q --universal --python-version $(shell cat .python-version) --upgrade --generate-hashes --no-header --extra triton pyproject.toml

export PATH := $(CURDIR)/$(BIN):$(CURDIR)/.tools/bin:$(PATH)

.PHONY: venv demo test test-system test-cluster lint models stubs pin wheel image evaluate bench load

demo: venv
	$(BIN)/tinct suggest examples/coffee.jpg -o out/demo

test: models
	$(BIN)/pytest -q -n 2

test-system: models
	scripts/install-tools exiftool grpcurl prometheus helm chromium node npm
	$(BIN)/pytest -q -m system

test-cluster: models
	deploy/test-cluster

lint: venv
	scripts/install-tools buf shellcheck
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	.tools/bin/shellcheck $$(git grep -lE '^#!.*sh$$')
	.tools/bin/buf lint
	.tools/bin/buf breaking --against protos/released.binpb
	rm -rf build/stubs && mkdir -p build/stubs
	$(PROTOC) --python_out=build/stubs --pyi_out=build/stubs --grpc_python_out=build/stubs
	diff -r -x __pycache__ -x __init__.py build/stubs/tinct/v1 shared/tinct/v1

models: venv
	$(BIN)/python scripts/models_from_packages.py

stubs: venv
	$(PROTOC) --python_out=shared --pyi_out=shared --grpc_python_out=shared

pin: venv
	$(COMPILE) --group dev --group bench -o requirements/dev.txt
	$(COMPILE) --no-annotate -c requirements/dev.txt -o requirements/runtime.txt

wheel: venv
	$(BIN)/uv build -q --python .venv --wheel --no-build-isolation
	cd clients/python && ../../$(BIN)/hatchling build --target wheel --directory ../../dist/client

image: models
	deploy/build-image

evaluate: models
	$(BIN)/python -m benchmarks.looks_quality $(PHOTOS)
	$(BIN)/python -m benchmarks.looks_correction $(PHOTOS)
	$(BIN)/python -m benchmarks.looks_rating $(PHOTOS) $(if $(BASELINE),--baseline $(BASELINE))
	$(BIN)/python -m benchmarks.selection $(PHOTOS)
	$(BIN)/python -m benchmarks.house_style_quality $(PHOTOS)
	$(BIN)/python -m benchmarks.portrait_quality $(PHOTOS)
	$(BIN)/python -m benchmarks.portrait_matte $(PHOTOS)

bench: models
	scripts/install-tools ffmpeg
	$(BIN)/python -m benchmarks.looks_speed $(PHOTOS)
	$(BIN)/python -m benchmarks.portrait_speed $(PHOTOS)
	$(BIN)/python -m benchmarks.interfaces $(PHOTOS)
	$(BIN)/python -m benchmarks.catalog $(PHOTOS)
	$(BIN)/python -m benchmarks.house_style_speed $(PHOTOS)
	$(BIN)/python -m benchmarks.startup $(PHOTOS)
	$(BIN)/python -m benchmarks.modern_photos $(PHOTOS)
	$(BIN)/python -m benchmarks.memory $(PHOTOS)

load: models
	$(BIN)/python -m benchmarks.load $(PHOTOS)
	$(BIN)/python -m benchmarks.sizing $(PHOTOS)

# Passes an absolute path through. Anything else is an error message, which $(error) prints as make's only line.
require_path = $(if $(filter /%,$(firstword $(1))),$(1),$(error $(1)))

venv:
	@scripts/sync-venv "$(call require_path,$(shell scripts/find-python "$(PYTHON)" 2>&1))"
