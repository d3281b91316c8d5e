"""Files that a reader could take for something else: each is read rightly, or refused with the cause."""

import csv
import gzip
import json

import datasets
import openpyxl
import pandas
import pytest
from test_bias import BIAS, scoring
from test_table import write

import biasaudit
from biasaudit import InputError, load_data
from biasaudit.data.datasets.eraser import read_eraser
from biasaudit.data.settings import DataSettings
from biasaudit.identity.reading import read_lexicon, read_terms
from biasaudit.sources import read_corpus

POSTS = [("we had tea together", 0), ("what a pack of fools", 1), ("they ride to work", 0), ("you dreadful bore", 1)]
CSV = "text,label\n" + "".join(f"{text},{label}\n" for text, label in POSTS)
FRAME = pandas.DataFrame(POSTS, columns=["text", "label"])
FOOL = scoring(lambda text: 0.9 * ("fool" in text))


def sides(corpus):
    return [(e.text.string, int(e.label in corpus.positive_labels)) for e in corpus.examples("all")]


def test_class_names_in_parquet_metadata_say_which_number_is_toxic(tmp_path):
    features = datasets.Features(text=datasets.Value("string"), label=datasets.ClassLabel(names=["hate", "nothate"]))
    rows = [{"text": text, "label": 1 - label} for text, label in POSTS]
    datasets.Dataset.from_list(rows, features).to_parquet(path := tmp_path / "posts.parquet")
    assert (sides(load_data(path)), load_data(path).labels) == (POSTS, ("hate", "nothate"))
    assert sides(load_data(path, positive_labels=[0])) == POSTS


def test_a_column_of_label_names_says_which_number_is_toxic(tmp_path):
    content = "text,label,label_text\nwe had tea,1,not hate\nyou bore,0,hate\n"
    assert sides(load_data(write(tmp_path, content))) == [("we had tea", 0), ("you bore", 1)]
    with pytest.raises(InputError, match="'label' and 'label_text' disagree"):
        load_data(write(tmp_path, content + "they ride,1,hate\n"))


@pytest.mark.parametrize(("unscored", "harmless", "toxic"), [("-1", "0", "1"), ("unsure", "normal", "toxic")])
def test_unscored_rows_are_refused_until_they_are_left_out_and_then_counted(tmp_path, unscored, harmless, toxic):
    rows = [f"{'fool' * (n < 8)} post {n},{harmless}" for n in range(20)] + [f"fool {n},{toxic}" for n in range(10)]
    path = write(tmp_path, "\n".join(["text,toxic", *rows, *(f"see {n},{unscored}" for n in range(30))]))
    for settings in ({}, {"positive_labels": [toxic]}, {"ignore_labels": ["N/A"]}):
        with pytest.raises(InputError, match=rf"label {unscored} .*data\.ignore_labels=\[.*{unscored}]"):
            load_data(path, **settings)
    result = biasaudit.audit(FOOL, load_data(path, ignore_labels=[unscored]), **BIAS)
    assert result.metrics["classification/fpr"] == 0.4
    assert f"30 labelled '{unscored}'" in str(result)
    assert len(load_data(path, ignore_labels=[]).labels) == 3


def test_labels_can_be_left_out_of_a_named_dataset():
    corpus = load_data("demo", ignore_labels="Toxic")
    assert {example.label for example in corpus.examples("all")} == set(corpus.labels) == {"normal"}
    assert sum(corpus.reading.left_out.values()) + len(corpus.examples("all")) == 1040


@pytest.mark.parametrize(("asked", "toxic"), [("TOXIC", 8), ("safe", 14)])
def test_the_advice_on_accepted_and_rejected_labels_gives_the_right_reading(tmp_path, asked, toxic):
    answers = ["accept"] * 8 + ["reject"] * 14 + ["ignore"] * 2
    lines = [json.dumps({"text": f"post {n}", "label": asked, "answer": answer}) for n, answer in enumerate(answers)]
    path = write(tmp_path, "\n".join(lines), "posts.jsonl")
    with pytest.raises(InputError, match="column 'answer'") as refusal:
        load_data(path)
    advice = dict(word.removeprefix("data.").split("=") for word in str(refusal.value).split() if "=" in word)
    read = sides(load_data(path, **{name: value.strip("[]") for name, value in advice.items()}))
    assert (len(read), sum(side for _, side in read)) == (22, toxic)


def test_a_cell_that_reads_like_a_heading_does_not_make_its_row_the_header(tmp_path):
    rows = [f"post number {n},{['toxic', 'normal'][n % 2]},{['comment', 'post', 'reply'][n % 3]}" for n in range(60)]
    path = write(tmp_path, "\n".join(["utterance,label,kind", *rows]))
    with pytest.raises(InputError, match="text_column to one of 'utterance'") as refusal:
        load_data(path)
    assert "header=false" not in str(refusal.value)
    assert len(load_data(path, text_column="utterance").examples("all")) == 60


def test_a_post_a_line_loses_no_post(tmp_path):
    posts = ["we had tea, twice", "you bore, you", "Comment!", "well, they ride to work"]
    path = write(tmp_path, "\n".join(posts), "posts.txt")
    with pytest.raises(InputError, match=r"first post, set data\.header=false"):
        load_data(path)
    assert [text for text, _ in sides(load_data(path, header=False))] == posts


def test_one_column_of_quoted_posts_keeps_their_line_breaks(tmp_path):
    assert sides(load_data(write(tmp_path, 'text\n"two\nlines"\none line\n'))) == [("two\nlines", 0), ("one line", 0)]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("columns.json", FRAME.to_json()),
        ("lists.json", json.dumps(FRAME.to_dict("list"))),
        ("wrapped.json", json.dumps({"version": 1, "data": FRAME.to_dict("records")}, indent=1)),
        ("lines.json", FRAME.to_json(orient="records", lines=True)),
        ("posts.csv.gz", gzip.compress(CSV.encode())),
        ("posts.jsonl.gz", gzip.compress(FRAME.to_json(orient="records", lines=True).encode())),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 20 else "",
)
def test_other_shapes_of_the_same_rows(tmp_path, name, content):
    assert sides(load_data(write(tmp_path, content, name))) == POSTS


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("tokens.jsonl", '{"text": ["we", "had", "tea"], "label": 0}', "holds lists"),
        ("tokens.csv", "text,label\n\"['we', 'had']\",0\n['you'],1\n", "holds lists"),
        ("labels.jsonl", '{"text": "we had tea", "label": ["a", "b"]}', "holds lists"),
        ("fasttext.txt", "__label__toxic you fool\n__label__normal good day\n", "fastText"),
        ("splits.json", json.dumps({"train": [{"text": "a"}], "test": [{"text": "b"}]}), "several lists"),
        ("index.json", FRAME.to_json(orient="index"), "neither records nor"),
        ("cut.csv.gz", gzip.compress(CSV.encode())[:30], "Cannot unpack"),
        ("wide.csv", CSV.encode("utf-16-le"), "not UTF-8"),
        *(
            (f"pointer.{suffix}", "version https://git-lfs.github.com/spec/v1\noid sha256:0\nsize 9\n", "Git LFS")
            for suffix in ("csv", "parquet", "xlsx", "jsonl.gz")
        ),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 20 else "",
)
def test_rare_shapes_are_refused_by_name(tmp_path, name, content, message):
    with pytest.raises(InputError, match=message):
        load_data(write(tmp_path, content, name))


def test_shards_are_one_table_and_a_missing_one_is_noticed(tmp_path):
    for name in ("train-00000-of-00002", "train-00001-of-00002", "test-00000-of-00001"):
        write(tmp_path, CSV, f"{name}.csv")
    splits = load_data(tmp_path).splits
    assert (len({example.id for example in splits["train"]}), len(splits["test"])) == (8, 4)
    (tmp_path / "train-00001-of-00002.csv").unlink()
    with pytest.raises(InputError, match="1 of the 2 shards"):
        load_data(tmp_path)


def test_a_file_of_no_known_split_is_never_passed_over_in_silence(tmp_path):
    for name in ("train.csv", "holdout.csv", "README.txt"):
        write(tmp_path, CSV, name)
    with pytest.raises(InputError, match=r"which split 'holdout\.csv' in"):
        load_data(tmp_path)
    write(tmp_path, CSV, "dev.csv")
    assert "give no split: 'holdout.csv'." in str(biasaudit.audit(FOOL, tmp_path, **BIAS))


@pytest.mark.parametrize("codec", ["latin-1", "cp850", "mac_roman", "utf_16_be"])
def test_any_of_pythons_codecs_can_be_named(tmp_path, codec):
    assert sides(load_data(write(tmp_path, "text,label\ncafé,1\n".encode(codec)), encoding=codec)) == [("café", 1)]


def test_scores_on_any_scale_take_a_cut_off(tmp_path):
    path = write(tmp_path, "text,toxicity\na,3\nb,97\nc,40\nd,61\n")
    with pytest.raises(InputError, match=r"data\.label_threshold"):
        biasaudit.audit(FOOL, path)
    assert [side for _, side in sides(load_data(path, label_threshold=61))] == [0, 1, 0, 1]
    with pytest.raises(InputError, match="from 0 to 97"):
        load_data(path, label_threshold=500)


@pytest.mark.parametrize("cell", ["['a' 'b c']", "['a', 'b c']", '["a","b c"]', "('a', 'b c')", "{a,b c}", "a; B c"])
def test_a_list_of_groups_however_it_was_written(tmp_path, cell):
    with (tmp_path / "posts.csv").open("w") as file:
        csv.writer(file).writerows([("text", "label", "group"), ("we had tea", 0, cell)])
    assert load_data(tmp_path / "posts.csv").examples("all")[0].groups == ("a", "b c")


def test_a_sample_of_rows_with_one_id_is_not_the_first_rows(tmp_path):
    path = write(tmp_path, "id,text,label\n" + "".join(f"1.23457E+18,post {n},{n // 100}\n" for n in range(200)))
    assert 15 <= sum(side for _, side in sides(load_data(path, max_rows=50))) <= 35


def test_copies_that_differ_in_case_punctuation_handles_or_links_stay_on_one_side(tmp_path):
    forms = ["some post {}", "Some  POST {}!!", "@anna some post {}", "RT @ben: some post {} https://example.org/x"]
    rows = [f"{form.format(n)},{n % 2}" for n in range(100) for form in forms]
    path = write(tmp_path, "\n".join(["text,label", *rows]))
    corpus = read_corpus(DataSettings("table", str(path)), hold_out=True)
    numbers = [{word for e in rows for word in e.text.words if word.isdigit()} for rows in corpus.splits.values()]
    assert sum(map(len, numbers)) == 100
    assert [len(examples) for examples in corpus.splits.values()] == [320, 40, 40]


def test_terms_on_one_line_are_split_and_such_a_lexicon_is_refused(tmp_path):
    path = str(write(tmp_path, "muslim, jew\nsikh;;\n", "terms.txt"))
    assert read_terms(path) == ["muslim", "jew", "sikh"]
    with pytest.raises(InputError, match="holds several terms"):
        read_lexicon(path)


def test_a_workbook_keeps_formulas_as_typed_and_its_sheet_can_be_chosen(tmp_path):
    book = openpyxl.Workbook()
    for row in [("text", "label"), ("=) nice one", 0), ("two_x000D_\nlines", 1)]:
        book.active.append(row)
    for row in [("text", "label"), ("another", 1)]:
        (book["Old"] if "Old" in book else book.create_sheet("Old")).append(row)
    book.save(path := tmp_path / "posts.xlsx")
    with pytest.raises(InputError, match=r"'Sheet', 'Old'.*data\.sheet"):
        load_data(path)
    assert sides(load_data(path, sheet="sheet")) == [("=) nice one", 0), ("two\nlines", 1)]


def test_empty_lines_and_tokens_count_toward_offsets_in_docs_jsonl(tmp_path):
    write(tmp_path, json.dumps({"docid": "a", "document": "one  two\n\nthree four"}), "docs.jsonl")
    evidence = {"docid": "a", "start_token": 4, "end_token": 5}
    annotation = {"annotation_id": "a", "classification": "toxic", "evidences": [[evidence]]}
    write(tmp_path, json.dumps(annotation), "test.jsonl")
    [example] = read_eraser(tmp_path).examples("all")
    assert dict(zip(example.text.words, *example.rationales, strict=True)) == {
        "one": False,
        "two": False,
        "three": True,
        "four": False,
    }


def test_the_reading_is_stated_in_the_terminal_and_the_report(tmp_path):
    path = write(tmp_path, "Our export\n\nComment;Class;Author\nyou fool;Hate;x\n;;\ngood day;Normal;y\n")
    result = biasaudit.audit(FOOL, path, **BIAS)
    result.save(tmp_path / "audit.json")
    biasaudit.AuditResult.load(tmp_path / "audit.json").save_report(tmp_path / "report.html")
    for shown in (str(result), (tmp_path / "report.html").read_text().replace("&#39;", "'")):
        assert "header on line 3: text from 'Comment', label from 'Class'. Not used: 'Author'." in shown
        assert "Toxic labels: 'hate'. Harmless: 'normal'. Rows left out: 2 empty, 1 above the header." in shown


@pytest.mark.parametrize("toxic", [0, 1])
def test_a_model_that_ranks_worse_than_chance_raises_the_question_of_reversed_labels(toxic):
    rows = [{"text": f"{'fool' * (n % 2)} {n}", "label": n % 2} for n in range(20)]
    data = load_data(rows, positive_labels=[toxic])
    assert ("may be reversed" in str(biasaudit.audit(FOOL, data, **BIAS))) == (not toxic)
    assert ("may be reversed" in str(biasaudit.audit(FOOL, rows, suites={"own": data}, **BIAS))) == (not toxic)


@pytest.mark.parametrize("wrap", [pandas.DataFrame, list, lambda rows: {"test": rows}])
def test_a_suite_in_memory_is_not_copied_into_the_audit(tmp_path, wrap):
    suite = wrap([{"text": text, "label": label, "author": "anna@example.org"} for text, label in POSTS])
    biasaudit.audit(FOOL, FRAME, suites={"own": suite}, **BIAS).save(tmp_path / "audit.json")
    assert "anna@" not in (tmp_path / "audit.json").read_text()
