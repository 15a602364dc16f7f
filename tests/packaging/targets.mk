# Runs the commands of docs/host.md, container.md and fleet.md. PART=image runs one test file.

.PHONY: test-packaging
test-packaging: root
	$(call prepare,build demo test packaging)
	$(PYTEST) $(or $(PART:%=tests/packaging/test_%.py),tests/packaging)
