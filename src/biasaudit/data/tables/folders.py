"""Telling which files of a folder hold which split."""

import re
from collections import defaultdict
from pathlib import Path

from biasaudit.data.corpus import UNSPLIT
from biasaudit.data.labels import plain_name
from biasaudit.data.tables.formats import SUFFIXES, format_of
from biasaudit.errors import InputError, listed

SPLIT_NAMES = {
    **dict.fromkeys(["train", "training"], "train"),
    **dict.fromkeys(["validation", "valid", "val", "dev", "development"], "validation"),
    **dict.fromkeys(["test", "testing"], "test"),
}
_SHARD = re.compile(r"(.*)-(\d+)-of-(\d+)")
_NOT_DATA = re.compile(r"[.~]|(readme|licen[cs]e|dataset_infos?)\.", re.IGNORECASE)


def split_named(name: str) -> str:
    """Returns the split that a name such as `dev` stands for."""
    if plain_name(name) not in SPLIT_NAMES:
        raise InputError(f"There is no split named {name!r}. Write train, validation or test.")
    return SPLIT_NAMES[plain_name(name)]


def table_files(folder: Path) -> list[Path]:
    """Lists the files in a folder that may hold data."""
    return sorted(file for file in folder.iterdir() if format_of(file) in SUFFIXES and not _NOT_DATA.match(file.name))


def split_files(path: Path) -> dict[str, list[Path]]:
    """The file or shards of each split in a folder, told by name. A lone file has no split."""
    files = table_files(path) if path.is_dir() else [path]
    if len(files) == 1 and not (path.is_dir() and _SHARD.match(files[0].name)):
        return {UNSPLIT: files}
    parts = _join_shards(files)
    if len(parts) == 1:
        return {UNSPLIT: files}
    found: dict[str, list[Path]] = {}
    for name, shards in parts.items():
        splits = {SPLIT_NAMES[word] for word in re.findall("[a-z]+", name.lower()) if word in SPLIT_NAMES}
        if len(splits) > 1 or splits & set(found):
            raise InputError(
                f"Cannot tell which file in {path} is the {min(splits)} split: {listed(file.name for file in files)}. "
                "Keep one file a split in the folder."
            )
        found |= dict.fromkeys(splits, shards)
    if not found:
        raise InputError(f"{path} has no files named after train, validation or test. Point data.path at the file.")
    if list(found) == ["train"]:
        others = [file.name for file in files if file not in found["train"]]
        raise InputError(
            f"Cannot tell which split {listed(others)} in {path} holds. "
            "Put validation or test in its name, or point data.path at one file."
        )
    return found


def _join_shards(files: list[Path]) -> dict[str, list[Path]]:
    """Puts files such as train-00000-of-00002.parquet together, and refuses a set with a shard missing."""
    parts, expected = defaultdict(list), {}
    for file in files:
        shard = _SHARD.match(file.name)
        name = shard[1] if shard else file.name
        parts[name].append(file)
        expected[name] = int(shard[3]) if shard else 1
    for name, shards in parts.items():
        if len(shards) != expected[name]:
            raise InputError(f"{shards[0].parent} has {len(shards)} of the {expected[name]} shards of {name!r}.")
    return parts
