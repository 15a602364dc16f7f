# Runs the commands of docs/host.md, container.md and fleet.md. PART='image files' picks tests.

.PHONY: test-packaging sizing
test-packaging: root
	$(call prepare,build demo test packaging)
	$(PYTEST) $(or $(PART:%=tests/packaging/test_%.py),tests/packaging)

sizing: root
	$(call prepare,build demo test)
	PYTHONPATH=tests/e2e unshare --pid --fork --mount-proc --kill-child $(PYTHON) tests/packaging/sizing.py
