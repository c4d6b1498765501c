"""Measure the left heart and its valves from CT and MRI."""
