"""Reading identity terms from a language's folder, or from the user's file. The shipped ones are model-written."""

import re
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path

from biasaudit.data.labels import plain_name, tidy_name
from biasaudit.data.tables.formats import read_columns
from biasaudit.errors import InputError, listed
from biasaudit.files import read_text
from biasaudit.identity.grammar import Grammar, read_grammar
from biasaudit.identity.lexicon import Context, Identity, Lexicon

LANGUAGES = Path(__file__).parent / "languages"
ENGLISH = LANGUAGES / "en"
MAX_GROUPS = 1000
FORMS = ("adjective", "singular", "plural")
# The forms that other languages add.
INFLECTIONS = (
    *("masculine", "feminine", "neuter", "masculine plural", "feminine plural", "neuter plural"),
    *("oblique", "dative plural", "adjectival noun"),
)
_SEPARATOR = re.compile(r"[,;|\t]")


def read_lexicon(source: str | None = None, language: str = "en") -> Lexicon:
    """Reads a language's terms, which are none if it has no folder.

    `source` is the user's own: a file of terms, taken to be in that language, or a folder named after one.
    """
    folder, path = LANGUAGES / language, Path(source).expanduser() if source else None
    if path and not path.is_dir():
        grammar = read_grammar(folder)
        # Only the English templates take whichever forms a term has.
        fitting = folder if folder == ENGLISH else None
        return Lexicon(read_identities(path, grammar), grammar=grammar, language=language, folder=fitting)
    if path and path.resolve().name.lower() == language:
        folder = path
    return _read_language(folder, language) if folder.is_dir() else Lexicon((), language=language)


def _read_language(folder: Path, language: str) -> Lexicon:
    def rows(name: str, *headings: str) -> list[dict[str, str]]:
        return [row for _, row in read_columns(folder / name, headings)] if (folder / name).is_file() else []

    grammar, partners = read_grammar(folder), folder / "partners.csv"
    exceptions, pronouns = rows("exceptions.csv", "term", "before", "after"), rows("pronouns.csv", "group", "pronouns")
    return Lexicon(
        read_identities(folder / "identities.csv", grammar),
        exceptions={tidy_name(row["term"]): Context(row["before"], row["after"]) for row in exceptions},
        partners=read_identities(partners, grammar) if partners.is_file() else (),
        pronouns={row["group"]: frozenset(row["pronouns"].split()) for row in pronouns},
        grammar=grammar,
        language=language,
        folder=folder,
    )


def read_identities(path: Path, grammar: Grammar) -> tuple[Identity, ...]:
    """Reads a table with a group and a term or its forms in each row, or a text file with a term a line."""
    lines = _lines(path) if path.suffix.lower() == ".txt" else None
    if lines is not None and not any("group" in plain_name(line) for line in lines[:3]):
        if several := [line for line in lines if _SEPARATOR.search(line)]:
            raise InputError(
                f"{path}: {several[0][:40]!r} holds several terms. Write a term a line, or a table with the headings "
                "group and term."
            )
        identities = [Identity("", term, term) for term in lines]
    else:
        identities = []
        for line, cells in read_columns(
            path, ["group"], ["category", "term", "other", *map(plain_name, (*FORMS, *INFLECTIONS))]
        ):
            row = {name: tidy_name(cell) for name, cell in cells.items()}
            forms = row["adjective"] or row["term"], row["singular"], row["plural"]
            identity = Identity(row["category"], row["group"], *forms, tuple(_inflected(row, grammar)))
            if not row["group"] or not identity.terms:
                raise InputError(f"{path}, line {line}: a row needs a group, and a term or one of {listed(FORMS)}.")
            identities.append(identity)
    if not identities:
        raise InputError(f"{path} holds no terms. Check audit.lexicon.")
    require_few_groups({identity.group for identity in identities}, str(path), "audit.lexicon")
    return tuple(dict.fromkeys(identities))


def require_few_groups(groups: Collection[str], source: str, setting: str) -> None:
    """Refuses more groups than an audit can handle."""
    if len(groups) > MAX_GROUPS:
        raise InputError(f"{source} has {len(groups):,} groups, and the limit is {MAX_GROUPS:,}. Check {setting}.")


def read_terms(source: str | Sequence[str] | None) -> list[str]:
    """Reads a list, or a file of terms separated by line breaks, commas, semicolons, tabs or bars."""
    entries = _lines(Path(source).expanduser()) if isinstance(source, str) else source or []
    terms = (tidy_name(term).strip("\"'[] ") for entry in entries for term in _SEPARATOR.split(str(entry)))
    return list(dict.fromkeys(filter(None, terms)))


def _lines(path: Path) -> list[str]:
    """Tidied, less empty ones, and less the separators with which a spreadsheet pads them."""
    lines = (tidy_name(line.strip(",;|\t ").replace("\t", ",")).strip('"') for line in read_text(path).splitlines())
    return list(filter(None, lines))


def _inflected(row: dict[str, str], grammar: Grammar) -> Iterator[tuple[str, str]]:
    """A row's further forms. A form that takes endings is a stem, and only an adjective's also stands alone."""
    for name in (*FORMS, *INFLECTIONS):
        if not (stem := row[plain_name(name)]):
            continue
        if name in INFLECTIONS and name not in grammar.endings:
            yield name, stem
        yield from ((f"{name} {ending}", stem + ending) for ending in grammar.endings.get(name, ()))
    yield from (("", term.strip()) for term in _SEPARATOR.split(row["other"]) if term.strip())
