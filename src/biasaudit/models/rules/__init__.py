"""Rule systems as classifiers."""
