"""The `demo` command, and the lecture simulator with ground truth that the tests and benchmarks share."""
