"""The benchmark and the release check. `scripts/bench` and `scripts/check-release` run them."""
