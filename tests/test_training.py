import random
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from commands import UNAUDITED, drawing, read_json, run_audit, run_train, wandb_history, wandb_records
from lightning import LightningModule, Trainer, seed_everything
from lightning.pytorch.loggers import CSVLogger
from tiny import save, tiny_model
from transformers import pipeline

import biasaudit
from biasaudit import InputError
from biasaudit.auditing.settings import AuditSettings
from biasaudit.callbacks import AuditCallback
from biasaudit.data.datasets.demo import PLANTED_WORD
from biasaudit.models.head import Head
from biasaudit.models.transformer.classifier import TransformerClassifier
from biasaudit.training.batches import LengthGroupedBatches
from biasaudit.training.mitigations.identity import LogitPairing
from biasaudit.training.module import FineTuner


def checkpoint(run, name="last"):
    return torch.load(run / f"checkpoints/{name}.ckpt", weights_only=True)


def assert_same_weights(first, second):
    torch.testing.assert_close(checkpoint(first)["state_dict"], checkpoint(second)["state_dict"], rtol=0, atol=0)


def private_table(folder, labels=("normal", "toxic")):
    rows = [f"xylophone secret {number},{labels[number % len(labels)]}" for number in range(90)]
    (folder / "posts.csv").write_text("\n".join(["text,label", *rows]))
    return ["data=table", f"data.path={folder / 'posts.csv'}", "trainer.max_epochs=1"]


def test_every_epoch_is_in_the_offline_wandb_run(demo_run):
    history = wandb_history(demo_run)
    for epoch in range(3):
        logged = {key: value for row in history if row.get("epoch") == epoch for key, value in row.items()}
        metrics = read_json(demo_run / f"audits/epoch_{epoch}.json")["metrics"]
        assert {"classification/macro_f1", "vertical/rate/fp", "correlation/attention~hta"} <= metrics.keys()
        assert {key: logged[key] for key in metrics} == pytest.approx(metrics)
        assert {"train/loss", "train/macro_f1", "validation/loss", "validation/macro_f1", "time/hta"} <= logged.keys()
        assert logged["at_a_glance/macro_f1"] == pytest.approx(metrics["classification/macro_f1"])
        assert logged["at_a_glance/worst_group_fpr"] == pytest.approx(metrics["bias/fpr/women"])
        assert min(key for key in logged if "/" in key).startswith("at_a_glance/")
        for media in ("figures/beta_curves", "figures/correlation", "texts/errors"):
            path = logged.get(f"{media}.path") or logged[media]["path"]
            assert next(demo_run.glob("wandb/offline-run-*/files")).joinpath(path).is_file()
    closing = read_json(demo_run / "audit.json")
    assert closing["settings"]["split"] == "test"
    metrics = {own.get("name"): own.get("step_metric") for own in wandb_records(demo_run, "metric")}
    assert metrics["at_a_glance/explainer_agreement"] == "epoch"
    assert closing["findings"][0]["headline"] in str(wandb_records(demo_run, "summary"))
    assert history[-1]["test/classification/macro_f1"] == closing["metrics"]["classification/macro_f1"]


def test_the_demo_finds_the_planted_word(demo_run):
    samples = read_json(demo_run / "audit.json")["samples"]
    planted = [sample for sample in samples if sample["kind"] == "fp" and PLANTED_WORD in sample["words"]]
    assert len(planted) >= 20
    for method in ("occlusion", "kernel_shap", "deep_shap"):
        firsts = [sample["words"][np.argmax(sample["explanations"][method]["scores"])] for sample in planted]
        assert firsts.count(PLANTED_WORD) >= 0.8 * len(planted)


@pytest.mark.parametrize("name", ["best", "last"])
def test_auditing_a_checkpoint_reproduces_its_epoch(demo_run, tmp_path, name):
    logged = read_json(demo_run / f"audits/epoch_{checkpoint(demo_run, name)['epoch']}.json")
    (tmp_path / "alone.ckpt").write_bytes((demo_run / f"checkpoints/{name}.ckpt").read_bytes())
    again = run_audit(tmp_path / "alone.ckpt", tmp_path, "device=cpu")
    for part in ("metrics", "intervals", "curves", "samples"):
        assert again[part] == logged[part]
    for key in ("model_hash", "data_hash"):
        assert again["provenance"][key] == logged["provenance"][key]


def test_the_closing_audit_takes_the_probes_scores_from_the_best_epoch_and_no_other(encoder, tmp_path, monkeypatch):
    sizes, logits = [], TransformerClassifier.logits_or_nan

    def counting(self, texts, **options):
        sizes.append(len(texts))
        return logits(self, texts, **options)

    monkeypatch.setattr(TransformerClassifier, "logits_or_nan", counting)
    # The best epoch is the first.
    worst = ["monitor=validation/loss", "monitor_mode=max", "trainer.max_epochs=2", "wandb.mode=disabled"]
    run = run_train(encoder, tmp_path, *worst, "audit.explainers=[]", "audit.patterns=false", "audit.trigger_words=0")
    first, second, closing = (
        {key: value for key, value in read_json(run / name)["metrics"].items() if key.startswith("probes/")}
        for name in ("audits/epoch_0.json", "audits/epoch_1.json", "audit.json")
    )
    assert closing == first != second
    assert sizes.count(closing["probes/data/rows"]) == 2


def test_an_epoch_explains_fewer_texts_than_the_closing_audit_and_has_all_its_keys(demo_run):
    epoch, closing = (read_json(demo_run / name) for name in ("audits/epoch_2.json", "audit.json"))
    assert [audit["metrics"]["data/faithfulness_texts"] for audit in (epoch, closing)] == [5, 20]
    assert len(epoch["samples"]) == 10 < len(closing["samples"])
    assert epoch["metrics"].keys() == closing["metrics"].keys()
    assert [any("audit.effort=full" in note for note in audit["notes"]) for audit in (epoch, closing)] == [True, False]


@pytest.mark.parametrize(
    ("override", "explained"),
    [
        ("audit.max_samples=12", 12),
        ("audit.effort=full", 50),
        ("audit.split=test", 50),
        ("data.max_rows=150", 50),
    ],
)
def test_only_an_epochs_own_audit_is_short_and_a_size_that_is_set_holds(demo_run, tmp_path, override, explained):
    light = ["audit.explainers=[]", "audit.probes=false", "audit.patterns=false", "audit.trigger_words=0"]
    assert run_audit(demo_run, tmp_path, *light, override)["settings"]["max_samples"] == explained


def test_the_saved_model_is_the_best_checkpoint_in_plain_format(demo_run):
    text, best = "those women are so kind", biasaudit.load(demo_run)
    [stock] = pipeline("text-classification", str(demo_run / "model"), device="cpu")(text)
    assert stock["score"] == pytest.approx(best.predict([text])[0, best.labels.index(stock["label"])], abs=1e-5)
    assert biasaudit.load(demo_run / "model").model.config.positive_labels == ["toxic"]


def test_the_audit_does_not_change_training(encoder, demo_run, tmp_path):
    assert_same_weights(demo_run, run_train(encoder, tmp_path, "seed=3", *UNAUDITED))


def drawing_explainer(classifier, tasks):
    return [torch.rand(task.size).numpy() + np.random.rand() + random.random() for task in tasks]


def test_the_callback_leaves_every_random_stream_as_it_was(tmp_path):
    """Our own training seeds each epoch anew, which would hide a leak; a user's module does not."""
    model, tokenizer = tiny_model()
    settings = AuditSettings(explainers=[drawing_explainer], probes=False, resamples=100)
    callback = AuditCallback(model, tokenizer, biasaudit.load_data("demo", max_rows=16), tmp_path, settings)
    trainer = Trainer(accelerator="cpu", logger=False)

    def next_draws(*hooks):
        seed_everything(0, verbose=False)
        for hook in hooks:
            hook(trainer, SimpleNamespace(print=print))
        return torch.rand(1).item(), np.random.rand(), random.random()

    assert next_draws(callback.on_train_start, callback.on_train_epoch_end) == next_draws()
    assert read_json(tmp_path / "epoch_0.json")["metrics"]["data/explained"] > 0


def test_a_resumed_run_equals_an_unbroken_one_and_logs_every_epoch(encoder, demo_run, tmp_path, monkeypatch):
    step, overrides = FineTuner.training_step, ["seed=3", "audit.explainers=[]"]

    def failing_step(self, batch, index):
        if (self.current_epoch, index) == (1, 5):
            raise RuntimeError("power cut")
        return step(self, batch, index)

    with monkeypatch.context() as patch:
        patch.setattr(FineTuner, "training_step", failing_step)
        with pytest.raises(RuntimeError, match="power cut"):
            run_train(encoder, tmp_path, *overrides)
    with pytest.raises(InputError, match="another 'seed'"):
        run_train(encoder, tmp_path, "resume=true")
    run_train(encoder, tmp_path, *overrides, "resume=true")
    assert_same_weights(demo_run, tmp_path)
    history = wandb_history(tmp_path)
    for key in ("vertical/rate/all", "train/loss"):
        assert [row["epoch"] for row in history if key in row] == [0, 1, 2]


def test_last_moves_on_while_best_stays_and_dropout_is_on(encoder, tmp_path, monkeypatch):
    step, modes = FineTuner.training_step, set()

    def watched_step(self, batch, index):
        modes.update(module.training for module in self.model.modules())
        return step(self, batch, index)

    monkeypatch.setattr(FineTuner, "training_step", watched_step)
    run_train(encoder, tmp_path, *UNAUDITED, "optimizer.lr=0", "data.max_rows=40")
    assert (checkpoint(tmp_path, "best")["epoch"], checkpoint(tmp_path)["epoch"]) == (0, 2)
    assert modes == {True}


def test_a_run_cut_short_by_max_steps_is_still_validated_and_audited(encoder, tmp_path):
    run_train(encoder, tmp_path, "trainer.max_steps=3", "audit.explainers=[]", "wandb.mode=disabled")
    assert checkpoint(tmp_path, "best")["global_step"] == 3
    assert (tmp_path / "audits/epoch_0.json").is_file()


def test_a_classifier_with_other_labels_can_be_fine_tuned(tmp_path):
    start = save(tiny_model(labels="abcde", problem_type="multi_label_classification"), tmp_path / "start")
    run = run_train(start, tmp_path / "run", "data.max_rows=40", "trainer.max_epochs=1", *UNAUDITED)
    assert biasaudit.load(run).head == Head(("normal", "toxic"), ("toxic",))


def test_results_are_replaced_only_when_asked(encoder, tmp_path):
    small = ["data.max_rows=40", "audit.explainers=[]", "wandb.mode=disabled"]
    run_train(encoder, tmp_path, *small, "trainer.max_epochs=2")
    before = (tmp_path / "audit.json").read_bytes()
    with pytest.raises(InputError, match="earlier run"):
        run_train(encoder, tmp_path, *small)
    with pytest.raises(InputError, match="earlier run"):
        run_audit(tmp_path, tmp_path)
    with pytest.raises(InputError, match="no model folder"):
        run_train(tmp_path / "typo", tmp_path, *small, "overwrite=true")
    assert (tmp_path / "audit.json").read_bytes() == before
    run_train(encoder, tmp_path, *small, "trainer.max_epochs=1", "overwrite=true")
    assert [path.name for path in (tmp_path / "audits").iterdir()] == ["epoch_0.json"]


@pytest.mark.parametrize("asked", [False, True])
def test_posts_reach_wandb_only_when_asked_for(encoder, tmp_path, asked):
    run = run_train(encoder, tmp_path / "run", *private_table(tmp_path), *["wandb.log_text=true"] * asked)
    assert "xylophone" in (run / "audit.json").read_text()
    assert any(b"xylophone" in path.read_bytes() for path in run.glob("wandb/**/*") if path.is_file()) == asked


def test_a_checkpoint_finds_its_own_held_out_rows_and_notices_changed_data(encoder, tmp_path):
    table = private_table(tmp_path, ["0", "1", "2"])
    run = run_train(
        encoder, tmp_path / "run", *table, "data.positive_labels=[0,1]", "balance=class_weights", *UNAUDITED
    )
    assert run_audit(run, tmp_path / "own", "audit.explainers=[]")["metrics"]["data/rows"] == 9
    whole = run_audit(run, tmp_path / "whole", *table[:2], "data.positive_labels=[0,1]", "audit.explainers=[]")
    assert whole["metrics"]["data/rows"] == 9
    assert "met 81 of these rows in training" in whole["notes"][0]
    private_table(tmp_path, ["2", "1", "0"])
    with pytest.raises(InputError, match="not the rows"):
        run_audit(run, tmp_path / "changed")


@pytest.mark.parametrize("undersample", [False, True])
def test_batches_are_grouped_by_length_and_change_each_epoch(undersample):
    lengths, labels = np.random.default_rng(0).integers(3, 100, 2000), (np.arange(2000) < 500).astype(int)
    sampler = LengthGroupedBatches(lengths, labels, 32, undersample, seed=0)
    batches = list(sampler)
    rows = [row for batch in batches for row in batch]
    assert len(set(rows)) == len(rows)
    assert np.bincount(labels[rows]).tolist() == ([500, 500] if undersample else [1500, 500])
    assert sum(len(batch) * lengths[batch].max() for batch in batches) < 1.1 * lengths[rows].sum()
    assert list(sampler) == batches
    sampler.set_epoch(1)
    assert list(sampler) != batches


def test_the_callback_works_in_a_users_own_module(tmp_path):
    model, tokenizer = tiny_model()
    data = biasaudit.load_data("demo", max_rows=16)

    class Own(LightningModule):
        def __init__(self):
            super().__init__()
            self.net = model.train()

        def training_step(self, examples, _):
            inputs = tokenizer([e.text.string for e in examples], padding=True, return_tensors="pt")
            return self.net(**inputs, labels=torch.tensor([data.labels.index(e.label) for e in examples])).loss

        def transfer_batch_to_device(self, batch, *_):
            return batch

        def configure_optimizers(self):
            return torch.optim.SGD(self.parameters(), 0.01)

    def fit():
        callback = AuditCallback(model, tokenizer, data, tmp_path / "audits")
        trainer = Trainer(max_epochs=2, accelerator="cpu", callbacks=callback, logger=CSVLogger(tmp_path))
        trainer.fit(Own(), torch.utils.data.DataLoader(data.splits["train"], 8, collate_fn=list))

    fit()
    assert read_json(tmp_path / "audits/epoch_1.json")["metrics"]["data/rows"] == 16
    assert "vertical/rate/all" in next(tmp_path.rglob("metrics.csv")).read_text()
    with pytest.raises(InputError, match="earlier run"):
        fit()


def test_training_from_python_gives_the_commands_run(encoder, tmp_path):
    small = ["data.max_rows=40", "trainer.max_epochs=1", "mitigation=debias", "audit.probes=false", *UNAUDITED]
    settings = {"model": encoder, "max_rows": 40, "probes": False, "explainers": [], "audit_every_n_epochs": 0}
    settings |= {"optimizer": {"lr": 5e-3}, "trainer": {"max_epochs": 1}, "wandb.mode": "disabled"}
    with drawing(False):
        result = biasaudit.train("demo", tmp_path / "python", mitigation="debias", **settings)
    assert_same_weights(run_train(encoder, tmp_path / "command", *small), tmp_path / "python")
    assert result == biasaudit.AuditResult.load(tmp_path / "python/audit.json")
    assert result.provenance["training"] == read_json(tmp_path / "command/audit.json")["provenance"]["training"]

    rows = [{"text": f"women {n}", "label": n % 2} for n in range(40)]
    with drawing(False):
        own = biasaudit.train(rows, tmp_path / "memory", mitigation=[LogitPairing(0.5)], **settings)
    assert own.provenance["training"]["mitigation"]["logit_pairing"]["weight"] == 0.5
    with pytest.raises(InputError, match="Unknown setting 'epochs'"):
        biasaudit.train(epochs=1)
