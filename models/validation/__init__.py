"""The parts of `bench validate`. Like experiments, they return records."""
