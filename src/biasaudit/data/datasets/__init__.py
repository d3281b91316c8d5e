"""A reader for each public dataset, and the synthetic demo."""
