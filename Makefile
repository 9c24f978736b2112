TOOLS := $(CURDIR)/.tools

.DEFAULT_GOAL := help
.PHONY: help build demo test lint lint-rust package bench

-include tests/tests.mk template/template.mk construct-glue/construct.mk

help: ## List the targets
	@grep -hE '^[a-z0-9-]+:.*## ' $(MAKEFILE_LIST) | sed -E 's/:.*## /\t/' | sort | expand -t 22

build: ## Build the workspace, unoptimised
	cargo build --workspace --locked

test: test-rust test-minio test-template test-construct ## Run every test

lint: lint-rust lint-python lint-template lint-construct ## Run the formatters' checks, linters and type checkers

lint-rust:
	cargo fmt --all --check
	cargo clippy --workspace --all-targets --locked -- -D warnings

package: package-lambda package-construct ## Build the Lambda zips, the npm tarball and the Python wheel into dist/
