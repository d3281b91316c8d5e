"""The commands. Hydra stays here, and torch loads only once the settings and data have passed."""
