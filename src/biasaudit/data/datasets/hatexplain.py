"""HateXplain (Mathew et al. 2021): three annotators' labels, targets and rationales for each post."""

from collections import Counter
from pathlib import Path
from typing import Any

from biasaudit.data.corpus import Corpus, Example
from biasaudit.data.datasets.download import fetch, git_blob_id, sha256
from biasaudit.data.reading import Reading
from biasaudit.data.text import Text
from biasaudit.errors import InputError, require_choice
from biasaudit.files import cache_folder, parse_json, read_text

ADDRESS = "https://raw.githubusercontent.com/hate-alert/HateXplain/01d742279dac941981f53806154481c0e15ee686/Data"
POSTS, DIVISIONS = "dataset.json", "post_id_divisions.json"
CHECKS = {
    POSTS: (git_blob_id, "741bc082c38f4f8ee45cebdc868b3768e3901089"),
    DIVISIONS: (sha256, "c2fb0d89862e7897b11ea3e9380753f15a793482b4b70ad0532dfb1212212835"),
}
LABELS = ("hatespeech", "normal", "offensive")


def read_hatexplain(path: Path | None) -> Corpus:
    """Reads HateXplain from its folder or either of its files, or downloads it if there is no path."""
    folder = _download() if path is None else path if path.is_dir() else path.parent
    if path is not None and path.is_file() and path.name not in CHECKS:
        raise InputError(f"HateXplain is the files {POSTS} and {DIVISIONS}. For {path.name}, use data=table.")
    posts, divisions = (parse_json(read_text(folder / name), folder / name) for name in (POSTS, DIVISIONS))
    try:
        splits = {
            split: [example for post_id in divisions[key] if (example := _example(post_id, posts[post_id]))]
            for split, key in [("train", "train"), ("validation", "val"), ("test", "test")]
        }
    except (KeyError, TypeError, IndexError, AttributeError) as error:
        raise InputError(
            f"The files in {folder} do not follow HateXplain's format ({error!r}). "
            "Leave data.path out to download them."
        ) from error
    undecided = sum(len(divisions[key]) for key in ("train", "val", "test")) - sum(map(len, splits.values()))
    reading = Reading().leaving_out("with no majority label", undecided)
    return Corpus("hatexplain", splits, LABELS, ("hatespeech", "offensive"), reading=reading)


def _download() -> Path:
    folder = cache_folder() / "hatexplain"
    for name, (digest, expected) in CHECKS.items():
        fetch(f"{ADDRESS}/{name}", folder / name, digest, expected)
    return folder


def _example(post_id: str, post: dict[str, Any]) -> Example | None:
    """None where no label has a majority."""
    annotators, words = post["annotators"], post["post_tokens"]
    label, votes = Counter(annotator["label"].strip().lower() for annotator in annotators).most_common(1)[0]
    require_choice(f"label of post {post_id}:", label, LABELS)
    if 2 * votes <= len(annotators):
        return None
    targets = Counter(target.lower() for annotator in annotators for target in set(annotator["target"]))
    return Example(
        id=post_id,
        text=Text.join(words),
        label=label,
        groups=tuple(sorted(target for target, count in targets.items() if count >= 2 and target != "none")),
        # One published mask has the wrong length, and there is no telling which words it meant.
        rationales=tuple(tuple(map(bool, mask)) for mask in post["rationales"] if len(mask) == len(words)),
    )
