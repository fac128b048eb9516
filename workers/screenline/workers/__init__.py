"""Background work: dispatching, scoring, sweeping and the nightly schedule."""
