MINIO_VERSION := 2025.01.20.14.49.07
RELEASE_0_1 := cb2794a42977c1b15c8c432aa34e354555c9a1d3

.PHONY: demo test-rust test-release test-minio tools-minio tools-cdk-handler

demo: build ## Deploy, update, replace, roll back and delete a site on the stand-in (SITE=folder or zip, ROUGH=seed, WORKERS=count)
	@"$${CARGO_TARGET_DIR:-target}/debug/demo" $(if $(SITE),"$(SITE)") $(if $(ROUGH),--rough "$(ROUGH)") \
		$(if $(WORKERS),--workers "$(WORKERS)")

# Most tests spend their time waiting, so many more run at once than there are cores.
export RUST_TEST_THREADS ?= 8

check: build tools-cdk-handler ## Run the quick tests
	cargo test --workspace --locked $(QUICK)

test-rust: build tools-minio tools-cdk-handler ## Run the Rust tests, with the embedded S3
	rm -rf "$${CARGO_TARGET_DIR:-target}/request-log"
	cargo test --workspace --locked

test-release: build ## Compile the command line of release 0.1 against today's library
	python3 scripts/check_released_cli.py $(RELEASE_0_1)

test-minio: build tools-minio tools-cdk-handler ## Run the black-box suite with MinIO as S3
	TESTBED_S3=minio cargo test --workspace --locked --test blackbox --test releases --test cli

tools-minio: $(TOOLS)/minio/.installed-$(MINIO_VERSION)

$(TOOLS)/minio/.installed-$(MINIO_VERSION):
	rm -rf "$(@D)"
	micromamba create --yes --quiet --prefix "$(@D)" --channel conda-forge minio-server=$(MINIO_VERSION)
	touch "$@"

tools-cdk-handler: $(TOOLS)/cdk-handler/.installed

$(TOOLS)/cdk-handler/.installed: tests/tools/install-cdk-handler.sh
	sh $< "$(@D)"
	touch "$@"
