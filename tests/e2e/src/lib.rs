//! End-to-end tests: the real command and functions in the sandbox.
