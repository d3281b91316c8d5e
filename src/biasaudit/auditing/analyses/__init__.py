"""The analyses of an audit, a file each. Each declares its metrics, and can be called alone."""
