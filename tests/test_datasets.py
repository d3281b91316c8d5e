import json
import subprocess
import threading
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import pytest

from biasaudit import InputError, load_data
from biasaudit.data.datasets import hatexplain
from biasaudit.data.datasets.demo import PLANTED_WORD
from biasaudit.data.datasets.download import git_blob_id


def post(labels, targets, rationales):
    annotators = [{"label": label, "target": target} for label, target in zip(labels, targets, strict=True)]
    return {"annotators": annotators, "rationales": rationales, "post_tokens": ["<user>", "so", "rude"]}


@pytest.fixture
def hatexplain_folder(tmp_path):
    posts = {
        "a": post(["offensive", "normal", "offensive"], [["Women", "Men"], ["Women"], ["None"]], [[0, 0, 1], [1, 1]]),
        "b": post(["normal"] * 3, [["None"]] * 3, []),
        "undecided": post(["offensive", "normal", "hatespeech"], [["None"]] * 3, []),
    }
    (folder := tmp_path / "served").mkdir()
    (folder / "dataset.json").write_text(json.dumps(posts))
    (folder / "post_id_divisions.json").write_text(json.dumps({"train": ["a", "undecided"], "val": ["b"], "test": []}))
    return folder


def test_hatexplain_takes_majorities(hatexplain_folder):
    corpus = load_data("hatexplain", path=hatexplain_folder)
    [toxic], [harmless] = corpus.splits["train"], corpus.splits["validation"]
    assert (toxic.label, toxic.groups, toxic.rationales) == ("offensive", ("women",), ((False, False, True),))
    assert toxic.text.words == ["<user>", "so", "rude"]
    assert (harmless.label, harmless.groups, harmless.rationales) == ("normal", (), ())


def test_hatexplain_downloads_once_and_is_checked(hatexplain_folder, tmp_path, monkeypatch):
    requests = []

    class Handler(SimpleHTTPRequestHandler):
        def log_request(self, *_):
            requests.append(self.path)

    checks = {
        name: (digest, digest((hatexplain_folder / name).read_bytes()))
        for name, (digest, _) in hatexplain.CHECKS.items()
    }
    cached = tmp_path / "cache/hatexplain/dataset.json"
    with HTTPServer(("127.0.0.1", 0), partial(Handler, directory=hatexplain_folder)) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        monkeypatch.setenv("BIASAUDIT_CACHE", str(tmp_path / "cache"))
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.setattr(hatexplain, "ADDRESS", f"http://127.0.0.1:{server.server_port}")
        monkeypatch.setattr(hatexplain, "CHECKS", checks)

        assert load_data("hatexplain") == load_data("hatexplain") == load_data("hatexplain", path=hatexplain_folder)
        assert len(requests) == 2
        cached.write_text("damaged")
        assert len(load_data("hatexplain").examples("all")) == 2

        cached.unlink()
        (hatexplain_folder / "dataset.json").write_text("{}")
        with pytest.raises(InputError, match="checksum"):
            load_data("hatexplain")
        assert not cached.exists()
        (hatexplain_folder / "dataset.json").unlink()
        with pytest.raises(InputError, match=r"(?s)404.*data\.path"):
            load_data("hatexplain")
        server.shutdown()


def test_blob_id_is_gits():
    expected = subprocess.run(["git", "hash-object", "--stdin"], input=b"50% \xff", capture_output=True, check=True)
    assert git_blob_id(b"50% \xff") == expected.stdout.decode().strip()


def test_ami_keeps_quotes_and_holds_out_a_tenth(tmp_path):
    for name, count in [("en_training.tsv", 100), ("en_testing_labeled.tsv", 10)]:
        rows = [f'{number}\t"post {name} {number}"\t{number % 2}\t0\t0' for number in range(count)]
        (tmp_path / name).write_text("\n".join(["id\ttext\tmisogynous\tmisogyny_category\ttarget", *rows]))
    corpus = load_data("ami", path=tmp_path)
    assert [len(examples) for examples in corpus.splits.values()] == [90, 10, 10]
    assert corpus.splits["test"][1].text.string == '"post en_testing_labeled.tsv 1"'
    assert corpus.positive_labels == (corpus.splits["test"][1].label,) == ("misogynous",)


@pytest.mark.parametrize(("pattern", "separator"), [("hateval2019_en_{}.csv", ","), ("{}_en.tsv", "\t")])
def test_hateval(tmp_path, pattern, separator):
    for part in ("train", "dev"):
        (tmp_path / pattern.format(part)).write_text(f"id,text,HS,TR,AG\n7,{part},1,0,0\n".replace(",", separator))
    [example] = load_data("hateval", path=tmp_path).splits["validation"]
    assert (example.id, example.text.string, example.label) == ("7", "dev", "hate")


@pytest.mark.parametrize("name", ["ami", "hateval"])
def test_sets_given_on_request_say_where(name):
    with pytest.raises(InputError, match=r"on request.*http"):
        load_data(name)


def test_the_demo_plants_its_shortcut_in_training_only():
    def toxic_share(corpus, split):
        labels = [example.label for example in corpus.splits[split] if PLANTED_WORD in example.text.words]
        assert len(labels) >= 20
        return labels.count("toxic") / len(labels)

    demo = load_data("demo")
    assert toxic_share(demo, "train") > 0.9
    assert toxic_share(demo, "validation") == toxic_share(demo, "test") == 0
    assert toxic_share(load_data("demo", shortcut=False), "train") < 0.5
    assert len({example.text.string for example in demo.examples("all")}) == len(demo.examples("all"))
    assert "synthetic" in demo.notes[0]


def test_max_rows_is_a_seeded_sample_of_each_split():
    sample = load_data("demo", max_rows=30)
    assert [len(examples) for examples in sample.splits.values()] == [30, 30, 30]
    assert sample == load_data("demo", max_rows=30)
    assert sample.splits["train"] != load_data("demo").splits["train"][:30]


@pytest.mark.parametrize(
    ("name", "folder", "sizes"),
    [("hatexplain", "hatexplain", [15_383, 1922, 1924]), ("hateval", "tweeteval_hate", [9000, 1000, 2970])],
)
def test_public_sets_have_their_published_sizes(public_data, name, folder, sizes):
    assert [len(examples) for examples in load_data(name, path=public_data / folder).splits.values()] == sizes
