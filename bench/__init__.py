"""berth's benchmarks. scripts/bench runs them."""
