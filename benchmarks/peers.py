"""The peers, as a competent user sets them up: the stock model, padded batches, one text at a time."""

import tempfile
from dataclasses import dataclass
from unittest.mock import patch

import numpy as np
import shap
import torch
import transformers
from captum import attr
from captum._utils.models.linear_model import SkLearnRidge

import biasaudit
from biasaudit.explainers.soc import SamplingAndOcclusion


@dataclass
class Stock:
    """The plain Hugging Face model inside a classifier."""

    classifier: object
    bfloat16: bool
    batch_size: int

    def precision(self):
        return torch.autocast(self.classifier.device.type, torch.bfloat16, enabled=self.bfloat16)

    def encode(self, strings):
        inputs = self.classifier.tokenizer(list(strings), padding=True, truncation=True, return_tensors="pt")
        return inputs.to(self.classifier.device)

    def logits(self, strings):
        with torch.no_grad(), self.precision():
            starts = range(0, len(strings), self.batch_size)
            parts = [self.classifier.model(**self.encode(strings[s : s + self.batch_size])).logits for s in starts]
        return torch.cat(parts).float().cpu().numpy()

    def toxicity(self, strings):
        return self.classifier.head.toxicity.measure(self.logits(strings))

    def game(self, text):
        return lambda masks: self.toxicity([text.keeping(row) for row in (np.asarray(masks) > 0).tolist()])


def shap_kernel(game, words, samples):
    explainer = shap.KernelExplainer(game, np.zeros((1, words)))
    return explainer.shap_values(np.ones(words), nsamples=samples, l1_reg=False, silent=True)


def captum_kernel(game, words, samples):
    return _captum(attr.KernelShap, game, words, n_samples=samples)


def captum_occlusion(stock, text):
    return _captum(attr.FeatureAblation, stock.game(text), len(text.spans))


def captum_lime(stock, text, samples):
    """With LIME's own sampler, kernel and ridge, as ours has."""

    def draw(words, **_):
        return (torch.randperm(words.shape[1]) >= torch.randint(1, words.shape[1] + 1, ())).long()[None]

    def similarity(_, __, kept, **___):
        return torch.exp(-((1 - kept.float().mean().sqrt()) ** 2) / (2 * 0.25**2))

    def lime(forward):
        return attr.Lime(forward, SkLearnRidge(alpha=0.01), similarity, draw)

    return _captum(lime, stock.game(text), len(text.spans), n_samples=samples)


def _captum(method, game, words, **options):
    # The game cuts them into the stock model's batches.
    explainer = method(lambda masks: torch.tensor(game(masks), dtype=torch.float32))
    return explainer.attribute(torch.ones(1, words), perturbations_per_eval=4096, **options)[0].numpy()


def captum_integrated_gradients(stock, text, steps):
    classifier = stock.classifier
    [pieces] = classifier.piece_tokenizer.pieces([text])
    ids = classifier.tensor([pieces.ids])
    baseline = classifier.tensor([np.where(pieces.special, pieces.ids, classifier.piece_tokenizer.mask_id)])

    def log_odds(batch):
        with stock.precision():
            return classifier.head.toxicity.log_odds(classifier.model(batch).logits.float())

    explainer = attr.LayerIntegratedGradients(log_odds, classifier.model.get_input_embeddings())
    scores = explainer.attribute(ids, baseline, n_steps=steps, internal_batch_size=stock.batch_size)
    return pieces.to_words(scores[0].sum(-1).cpu().numpy())


def shap_default(toxicity, text, batch_size):
    """shap's text explainer, which is its Partition explainer with 500 evaluations."""
    masker = shap.maskers.Text(r"\s+", mask_token=" ", collapse_mask_token=True)
    return shap.Explainer(toxicity, masker)([text.string], silent=True, batch_size=batch_size).values[0]


def one_by_one(stock, text, masks):
    return np.concatenate([stock.toxicity([text.keeping(row)]) for row in masks])


class PhraseByPhrase(SamplingAndOcclusion):
    def _score(self, classifier, phrases):
        for phrase in phrases:
            super()._score(classifier, [phrase])


def unpooled(stock, text, method):
    """Our own SOC or MiCE on one text, with the stock models and none of our fast paths."""
    with (
        patch("biasaudit.models.transformer.linears.Linears.intercepting", lambda *_: stock.precision()),
        patch.dict(vars(stock.classifier), packs=False, _logits=lambda strings, _: stock.logits(strings)),
    ):
        return biasaudit.explain(stock.classifier, [text], method)[0]


def pipeline(stock, strings):
    classifier = stock.classifier
    pipe = transformers.pipeline("text-classification", classifier.model, tokenizer=classifier.tokenizer, top_k=None)
    with stock.precision():
        outputs = pipe(strings, batch_size=stock.batch_size)
    return np.array([sum(o["score"] for o in own if o["label"] in classifier.positive_labels) for own in outputs])


def trainer(model, tokenizer, corpus, seed=0, bfloat16=False):
    """One epoch with Trainer's defaults."""
    examples, labels = corpus.splits["train"], corpus.labels
    rows = [{**tokenizer(e.text.string, truncation=True), "label": labels.index(e.label)} for e in examples]
    with tempfile.TemporaryDirectory() as folder:
        arguments = transformers.TrainingArguments(
            folder,
            per_device_train_batch_size=32,
            num_train_epochs=1,
            seed=seed,
            bf16=bfloat16,
            use_cpu=not torch.cuda.is_available(),
            save_strategy="no",
            report_to="none",
            disable_tqdm=True,
        )
        run = transformers.Trainer(model, arguments, train_dataset=rows, processing_class=tokenizer)
        run.remove_callback(transformers.PrinterCallback)
        run.train()
