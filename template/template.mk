PYTHON_TOOLS := $(TOOLS)/python/installed
MINISTACK := $(TOOLS)/ministack/installed
CARGO_LAMBDA := $(TOOLS)/cargo-lambda/installed
PY := $(TOOLS)/python/bin

.PHONY: python-tools ministack cargo-lambda package-lambda test-template lint-template lint-python

python-tools: $(PYTHON_TOOLS)
ministack: $(MINISTACK)
cargo-lambda: $(CARGO_LAMBDA)

$(PYTHON_TOOLS) $(MINISTACK) $(CARGO_LAMBDA): $(TOOLS)/%/installed: scripts/requirements/%.txt
	python3 -m venv --clear $(@D)
	$(@D)/bin/pip install --quiet --no-compile --requirement $<
	touch $@
