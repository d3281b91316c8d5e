"""A run that trains MiCE's editor for one classifier."""

from pathlib import Path

from lightning import Trainer
from lightning.pytorch.callbacks import TQDMProgressBar
from transformers import AutoModelForSeq2SeqLM

from biasaudit.auditing.label_map import match_labels
from biasaudit.data.corpus import Corpus
from biasaudit.errors import InputError
from biasaudit.explainers.editor import DEFAULT_EDITOR, check_sentinels
from biasaudit.models.classifier import Classifier
from biasaudit.models.transformer.abilities import require_transformer
from biasaudit.models.transformer.pretrained import load_trained
from biasaudit.runs.folder import save_model
from biasaudit.training.editor import EditorTuner, make_editor_examples
from biasaudit.training.settings import Optimisation
from biasaudit.training.trainer import quieten_lightning, trainer_options

# The validation loss is only shown, and each row costs a gradient of the classifier.
VALIDATION_ROWS = 256


def fit_editor(
    classifier: Classifier, corpus: Corpus, editor: str | None, settings: Optimisation, seed: int, folder: Path
) -> tuple[float, float]:
    """Fine-tunes `editor` and saves it in `folder`. Returns the validation loss before and after."""
    quieten_lightning()
    require_transformer(classifier, "Training an editor")
    options, trial = trainer_options(settings.trainer)
    if trial.world_size > 1:
        raise InputError("The editor trains on one device. Set trainer.devices=1.")
    label_map = match_labels(classifier.head, corpus)
    model, tokenizer = load_trained(AutoModelForSeq2SeqLM, editor or DEFAULT_EDITOR, "editor", classifier.device)
    check_sentinels(tokenizer)
    module = EditorTuner(model, tokenizer, settings.optimizer, seed)
    training = make_editor_examples(classifier, label_map, corpus.splits["train"])
    validation = make_editor_examples(classifier, label_map, corpus.sampled(VALIDATION_ROWS, seed).splits["validation"])
    if not training or not validation:
        raise InputError("The data is too small to train an editor on. Add rows.")

    bar = TQDMProgressBar() if options["enable_progress_bar"] else None
    trainer = Trainer(**options, logger=False, enable_checkpointing=False, callbacks=bar)
    validation_loader = module.loader(validation, settings.batch_size, training=False)
    [before] = trainer.validate(module, validation_loader, verbose=False)
    trainer.fit(module, module.loader(training, settings.batch_size, training=True), validation_loader)
    save_model(folder, model, tokenizer)
    return before["validation/loss"], float(trainer.callback_metrics["validation/loss"])
