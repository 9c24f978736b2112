CARGO_FUZZ := $(TOOLS)/cargo-fuzz/bin/cargo-fuzz
FUZZ ?= $(basename $(notdir $(wildcard handler/fuzz/fuzz_targets/*.rs)))
FUZZ_SECONDS ?= 600

.PHONY: fuzz lint-fuzz

$(CARGO_FUZZ):
	cargo install --locked --debug --root "$(TOOLS)/cargo-fuzz" cargo-fuzz@0.13.1

fuzz: $(CARGO_FUZZ) ## Run the fuzz targets, ten minutes each (FUZZ=archive FUZZ_SECONDS=60 for less)
	python3 handler/fuzz/seed.py
	for target in $(FUZZ); do \
		$(CARGO_FUZZ) run --fuzz-dir handler/fuzz --sanitizer none $$target -- -max_total_time=$(FUZZ_SECONDS) || exit; \
	done

lint-fuzz:
	cargo fmt --manifest-path handler/fuzz/Cargo.toml --check
	cargo clippy --manifest-path handler/fuzz/Cargo.toml --all-targets --locked -- -D warnings
