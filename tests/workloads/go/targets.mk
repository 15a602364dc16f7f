# The unit test reads a real Go program.
build/unit/test_native_damage: | build/workloads/shares-go
