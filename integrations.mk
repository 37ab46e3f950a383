# The tests of other libraries' interfaces. Those libraries' versions conflict, so each has a folder of what it adds to
# .venv or replaces there, which goes first on the path of its own tests. `make test-sktime` runs one.
LIBRARIES := $(basename $(notdir $(wildcard tests/integrations/requirements/*.txt)))
OVERLAYS ?= .venv/integrations

.PHONY: test-integrations test-installed $(LIBRARIES:%=test-%)

test-integrations: test-installed $(LIBRARIES:%=test-%)

# Those that need nothing beyond .venv, such as ONNX's.
test-installed: .venv/installed
	$(BIN)/pytest -q $(filter-out $(LIBRARIES:%=tests/integrations/test_%.py),$(wildcard tests/integrations/test_*.py))

$(LIBRARIES:%=test-%): test-%: $(OVERLAYS)/%/installed
	PYTHONPATH=$(abspath $(OVERLAYS)/$*):$(CURDIR) $(BIN)/pytest -q tests/integrations/test_$*.py

# The Hub client in .venv names a plugin for pytest, which the older one that fev needs does not have.
test-fev: export PYTEST_DISABLE_PLUGIN_AUTOLOAD := 1

ifeq ($(shell command -v java)$(JAVA_HOME),)
test-spark: export JAVA_HOME := $(abspath $(OVERLAYS))/java/lib/jvm
test-spark: | $(OVERLAYS)/java
endif

$(OVERLAYS)/java:
	micromamba create --quiet --yes --prefix $(abspath $@) --channel conda-forge openjdk=17

$(OVERLAYS)/%/installed: tests/integrations/requirements/%.txt | .venv/installed
	rm -rf $(@D)
	$(BIN)/pip install --quiet --no-deps --target $(@D) --requirement $<
	touch $@
