"""The user's own files: from bytes to rows, to columns with roles, to a corpus."""
