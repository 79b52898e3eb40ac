apiVersion: v2
name: bench
version: 1.0.0
description: Any number of made-up components, for scripts/bench.
