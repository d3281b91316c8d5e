"""biasaudit-train-editor."""

from pathlib import Path

from biasaudit.cli.launch import Config, launch
from biasaudit.cli.train import check_optimisation
from biasaudit.errors import InputError
from biasaudit.runs.folder import MODEL_FILES, RunFolder, save_model
from biasaudit.runs.saved_model import load_saved_model

# The validation loss is only shown, and each row costs a gradient of the classifier.
VALIDATION_ROWS = 256


def main() -> None:
    launch("train_editor", train_editor)


def train_editor(config: Config, output_dir: Path) -> None:
    check_optimisation(config)
    with (folder := RunFolder(output_dir)).locked():
        folder.check_free(MODEL_FILES, config["overwrite"])
        _train_editor(config, output_dir)


def _train_editor(config: Config, output_dir: Path) -> None:
    subject = load_saved_model(config)
    seed, corpus = subject.seed, subject.corpus.with_held_out_splits(config["data"]["seed"])

    from lightning import Trainer
    from lightning.pytorch.callbacks import TQDMProgressBar
    from transformers import AutoModelForSeq2SeqLM

    from biasaudit.auditing.predictions import match_labels
    from biasaudit.explainers.editor import DEFAULT_EDITOR, check_sentinels
    from biasaudit.models.transformer.classifier import require_transformer
    from biasaudit.models.transformer.pretrained import load_trained
    from biasaudit.training.editor import EditorTuner, make_editor_examples
    from biasaudit.training.optimisation import Optimiser
    from biasaudit.training.trainer import quieten_lightning, trainer_options

    quieten_lightning()
    classifier = require_transformer(subject.classifier, "Training an editor")
    (options, trial), label_map = trainer_options(config["trainer"]), match_labels(classifier.head, corpus)
    if trial.world_size > 1:
        raise InputError("The editor trains on one device. Set trainer.devices=1.")
    model, tokenizer = load_trained(
        AutoModelForSeq2SeqLM, config["editor"] or DEFAULT_EDITOR, "editor", classifier.device
    )
    check_sentinels(tokenizer)
    module = EditorTuner(model, tokenizer, Optimiser(**config["optimizer"]), seed)
    train = make_editor_examples(classifier, label_map, corpus.splits["train"])
    validation = make_editor_examples(classifier, label_map, corpus.sampled(VALIDATION_ROWS, seed).splits["validation"])
    if not train or not validation:
        raise InputError("The data is too small to train an editor on. Add rows.")

    bar = TQDMProgressBar() if options["enable_progress_bar"] else None
    trainer = Trainer(**options, logger=False, enable_checkpointing=False, callbacks=bar)
    loaders = [
        module.loader(editor_examples, config["batch_size"], editor_examples is train)
        for editor_examples in (train, validation)
    ]
    [before] = trainer.validate(module, loaders[1], verbose=False)
    trainer.fit(module, loaders[0], loaders[1])
    save_model(output_dir, model, tokenizer)
    losses = [metrics["validation/loss"] for metrics in (before, trainer.callback_metrics)]
    print("Validation loss went from {:.3f} to {:.3f}.".format(*losses))
    print(f"Use the editor with ++audit.options.mice.editor={output_dir}")
