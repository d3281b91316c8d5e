"""Rule systems as classifiers."""

from pathlib import Path


def is_rule_file(source: str | Path) -> bool:
    """Whether a model's path names a file of rules."""
    return Path(source).suffix.lower() in {".json", ".tsv"} and not Path(source).expanduser().is_dir()
