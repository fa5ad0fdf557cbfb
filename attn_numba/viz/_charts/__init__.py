"""The parts of `viz.charts`."""
