"""Questions, their holes, and running them against the Reference."""
