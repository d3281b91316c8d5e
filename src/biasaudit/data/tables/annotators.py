"""Turning a row for each annotator into one post."""

import math
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import replace

from biasaudit.data.corpus import Example

# The slice that says whether a post's annotators agreed.
ANNOTATORS = "annotators"


def merge_annotations(examples: list[Example], annotators: Sequence[str]) -> tuple[list[Example], Counter[str]]:
    """Gives each post the label of more than half of its annotators, and counts what is left out, by reason.

    Ids tell posts apart if any recurs. Otherwise they number the rows, and the text must do.
    """
    ids_recur = len({example.id for example in examples}) < len(examples)
    posts: dict[tuple[str, str], dict[object, Example]] = defaultdict(dict)
    for row, (example, annotator) in enumerate(zip(examples, annotators, strict=True)):
        post_key = example.id if ids_recur else "", " ".join(example.text.string.split())
        # Of an annotator who judged a post twice, the later row counts.
        posts[post_key][annotator.strip().casefold() or row] = example
    if all(len(rows) == 1 for rows in posts.values()):
        return examples, Counter()
    merged, left_out = [], Counter({"that their annotator judged again": len(examples) - sum(map(len, posts.values()))})
    for rows in posts.values():
        if post := _merged(list(rows.values())):
            merged.append(post)
        else:
            left_out["of posts with no majority"] += len(rows)
    return merged, left_out


def _merged(rows: list[Example]) -> Example | None:
    [(label, votes)] = Counter(row.label for row in rows).most_common(1)
    if 2 * votes <= len(rows):
        return None
    groups = Counter(group for row in rows for group in row.groups)
    # Metadata on which the rows differ describes the annotators, and not the post.
    slices = [own for own in rows[0].slices if all(own in row.slices for row in rows)]
    if len(rows) > 1:
        slices.append((ANNOTATORS, "unanimous" if votes == len(rows) else "divided"))
    return replace(
        rows[0],
        label=label,
        groups=tuple(sorted(group for group, count in groups.items() if 2 * count >= len(rows))),
        rationales=tuple(mask for row in rows for mask in row.rationales),
        slices=tuple(slices),
        annotations=tuple(row.label for row in rows),
        score=next((row.score for row in rows if not math.isnan(row.score)), math.nan),
    )
