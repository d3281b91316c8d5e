import csv
import io
import json

import datasets
import openpyxl
import pandas
import pytest

from biasaudit import InputError, load_data
from biasaudit.data.settings import DataSettings
from biasaudit.sources import read_corpus

ROWS = [
    ("007", 'she said "no", twice; café', "toxic"),
    ("008", "NA", "normal"),
    ("009", "two\nlines\tand a tab", "normal"),
    ("010", "null", "toxic"),
]
HEADER = ("id", "text", "label")


def delimited(rows=(HEADER, *ROWS), **dialect):
    buffer = io.StringIO()
    csv.writer(buffer, **{"lineterminator": "\n", **dialect}).writerows(rows)
    return buffer.getvalue()


def write(folder, content, name="posts.csv"):
    (folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return folder / name


def rows_of(corpus, split="all"):
    return [(example.id, example.text.string, example.label) for example in corpus.examples(split)]


RECORDS = [dict(zip(HEADER, row, strict=True)) for row in ROWS]
SAVED_WAYS = {
    "plain.csv": delimited(),
    "semicolons.csv": delimited(delimiter=";"),
    "tabs.tsv": delimited(delimiter="\t"),
    "all_quoted.tsv": delimited(delimiter="\t", quoting=csv.QUOTE_ALL),
    "windows.CSV": delimited().replace("\n", "\r\n").encode("utf-8-sig"),
    "unicode.txt": delimited(delimiter="\t").encode("utf-16"),
    "title.csv": "Posts, first export\n\n" + delimited(delimiter=";"),
    "empty_rows.csv": delimited([HEADER, ("", "", ""), *ROWS, (), ("", "", "")]),
    "case.csv": delimited([(" ID", "Text ", "LABEL"), (*ROWS[0][:2], " Toxic"), *ROWS[1:]]),
    "joined.csv": delimited([HEADER, *ROWS[:2], HEADER, *ROWS[2:]]),
    "spare_column.csv": delimited([(*row, "") for row in (HEADER, *ROWS)]),
    "records.json": json.dumps(RECORDS),
    "lines.jsonl": "\n".join(map(json.dumps, RECORDS)) + "\n\n",
}


@pytest.mark.parametrize("name", SAVED_WAYS)
def test_a_table_reads_the_same_however_it_was_saved(tmp_path, name):
    corpus = load_data(write(tmp_path, SAVED_WAYS[name], name))
    assert rows_of(corpus) == ROWS
    assert (corpus.labels, corpus.positive_labels) == (("normal", "toxic"), ("toxic",))


def test_workbook(tmp_path):
    book = openpyxl.Workbook()
    for row in [("An export",), (), HEADER, *ROWS]:
        book.active.append(row)
    book.save(tmp_path / "posts.xlsx")
    assert rows_of(load_data(tmp_path / "posts.xlsx")) == ROWS


def test_literal_quotes_in_a_tab_file_swallow_no_rows(tmp_path):
    path = write(tmp_path, '"opens\t1\nmiddle\t0\ncloses"\t1\n', "posts.tsv")
    corpus = load_data(path, header=False, text_column="0", label_column="1")
    assert [text for _, text, _ in rows_of(corpus)] == ['"opens', "middle", 'closes"']


@pytest.mark.parametrize(
    ("content", "labels", "positive"),
    [
        ("text,label\na,1.0E+00\nb,0\n", ["1", "0"], ("1",)),
        ("comment;isHate\na;0,5\nb;0.49\n", ["1", "0"], ("1",)),
        ("text,label\na,Not-Hate\nb,not hate\nc,HATE\n", ["not hate", "not hate", "hate"], ("hate",)),
        ("text,label\na,-1\nb,1\n", ["-1", "1"], ()),
        ("tweet,class\na,0\nb,1\nc,2\n", ["0", "1", "2"], ()),
        ("text,label\na,toxic\nb,spam\n", ["toxic", "spam"], ()),
    ],
)
def test_labels_are_cleaned_and_toxic_ones_are_never_guessed(tmp_path, content, labels, positive):
    corpus = load_data(write(tmp_path, content))
    assert [label for _, _, label in rows_of(corpus)] == labels
    assert corpus.positive_labels == positive


def test_one_is_not_toxic_under_a_heading_that_says_otherwise(tmp_path):
    assert load_data(write(tmp_path, "text,is_ok\na,1\nb,0\n"), label_column="is_ok").positive_labels == ()


@pytest.mark.parametrize(
    ("content", "settings", "message"),
    [
        ("words,label\na,1\n", {}, r"data.text_column to one of 'words', 'label'"),
        ("utterance,toxic\na b,toxic\nc d,clean\n", {}, "data.text_column to one of 'utterance'"),
        ("text,label\na,1\n", {"label_column": "gold"}, "no column 'gold'"),
        ("text,label,Label\na,1,0\n", {}, "several columns"),
        ("text,label\na,1\nb, c,0\n", {}, "line 3: 3 cells"),
        ('text,label\n"a\nb",1\n"c,0\nd,1\n', {}, "line 4: a quotation mark"),
        ("text,label\na,1\nb,\n", {}, "line 3: '' is not a label"),
        ("text,label\na,toxic\nb,N/A\n", {}, "line 3: 'N/A' is not a label"),
        ("text,label\na,1\nb,0\nc,#REF!\n", {}, "line 4: '#REF!' is not a label"),
        ("text,label\n,1\n,0\n", {}, "column 'text' of .* is empty"),
        ("text,label,split\na,1,tset\n", {}, "line 2.*no split named 'tset'"),
        ("text,label\na,1\n", {"positive_labels": ["hate"]}, "unknown label 'hate'"),
        ("text,label\ncafé,1\n".encode("cp1252"), {}, "data.encoding"),
        ("text,label\n", {}, "no rows"),
        ("", {}, "is empty"),
    ],
)
def test_bad_tables_are_refused_with_the_cause(tmp_path, content, settings, message):
    with pytest.raises(InputError, match=message):
        load_data(write(tmp_path, content), **settings)


def test_splits_come_from_a_column_or_from_file_names(tmp_path):
    by_column = load_data(write(tmp_path, "text,label,split\na,1,Train\nb,0,dev\nc,1,test\n"))
    (folder := tmp_path / "parts").mkdir()
    for name, row in [("en_train.csv", "a,1"), ("val.csv", "b,0"), ("Test.csv", "c,1")]:
        write(folder, f"text,label\n{row}\n", name)
    for corpus in (by_column, load_data(folder)):
        assert {split: rows[0].text.string for split, rows in corpus.splits.items()} == {
            "train": "a",
            "validation": "b",
            "test": "c",
        }


def test_held_out_splits_lose_no_row_share_no_text_and_ignore_order(tmp_path):
    rows = [(f"post {number % 150}", int(number % 150 < 30)) for number in range(200)]

    def splits(ordered):
        path = write(tmp_path, delimited([("text", "label"), *ordered]))
        corpus = read_corpus(DataSettings("table", str(path)), hold_out=True)
        assert len(corpus.examples("all")) == 200
        assert all({e.label for e in examples} == {"0", "1"} for examples in corpus.splits.values())
        return [{e.text.string for e in examples} for examples in corpus.splits.values()]

    train, validation, test = splits(rows)
    assert len(train) + len(validation) + len(test) == 150
    assert splits(rows[::-1]) == [train, validation, test]


@pytest.mark.parametrize(
    ("file", "settings", "rows", "label", "count"),
    [
        ("edos", {}, 20_000, "sexist", 4854),
        ("davidson", {}, 24_783, "0", 1430),
        ("ethos", {}, 998, "1", 433),
        ("hatecheck", {}, 3728, "hateful", 2563),
        ("germeval", {}, 3532, "offense", 1202),
        ("nozza", {}, 1464, "1", 732),
        ("dixon/bias_madlibs_77k.csv", {}, 76_564, "bad", 38_282),
        ("toxic_spans", {}, 690, "", 690),
    ],
)
def test_public_tables_have_their_published_counts(public_data, file, settings, rows, label, count):
    labels = [example.label for example in load_data(public_data / file, **settings).examples("all")]
    assert (len(labels), labels.count(label)) == (rows, count)


def test_parquet_a_dataframe_and_a_dataset(tmp_path):
    frame = pandas.DataFrame([*RECORDS, {}])
    frame.to_parquet(tmp_path / "posts.parquet")
    numbered = [{**record, "label": ["normal", "toxic"].index(record["label"])} for record in RECORDS]
    features = datasets.Features(
        id=datasets.Value("string"), text=datasets.Value("string"), label=datasets.ClassLabel(names=["normal", "toxic"])
    )
    dataset = datasets.Dataset.from_list(numbered, features)
    assert [rows_of(load_data(source)) for source in (tmp_path / "posts.parquet", frame, dataset)] == [ROWS] * 3
    corpus = load_data(datasets.DatasetDict(train=dataset, dev=dataset.select([0])))
    assert rows_of(corpus, "validation") == ROWS[:1]
    assert "in the training split too: 1" in corpus.notes[0]


def test_a_file_with_no_header_loses_no_row_even_if_a_post_reads_text(tmp_path):
    rows = [("7", "a first post", "1"), ("8", "text", "0"), ("9", "a third one", "1"), ("10", "and a fourth", "0")]
    corpus = load_data(write(tmp_path, delimited(rows)))
    assert [row[1:] for row in rows_of(corpus)] == [row[1:] for row in rows]
    assert corpus.positive_labels == ("1",)


def test_a_column_that_might_be_the_labels_is_asked_about(tmp_path):
    path = write(tmp_path, "text,mood\na b,up\nc d,down\n")
    with pytest.raises(InputError, match="label_column to one of 'mood', or to none"):
        load_data(path)
    assert load_data(path, label_column="none").labels == ()
