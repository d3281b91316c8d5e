"""Tiny random models with real tokenizers, built with no network."""

import string

import torch
from tokenizers import Tokenizer, decoders, models, normalizers, pre_tokenizers, processors, trainers
from transformers import (
    AutoConfig,
    AutoModelForSequenceClassification,
    PreTrainedTokenizerFast,
    T5Config,
    T5ForConditionalGeneration,
)

from biasaudit.data.datasets.demo import make_demo
from biasaudit.explainers.editor import SENTINELS

DEMO_TEXTS = [example.text.string for example in make_demo(0, True).examples("all")]
SIZES = {
    "bert": {},
    "roberta": {},
    "xlm-roberta": {},
    "mpnet": {},
    "deberta-v2": {"pooler_hidden_size": 32, "relative_attention": True, "pos_att_type": ["p2c", "c2p"]},
    "albert": {"embedding_size": 16},
    "distilbert": {"hidden_dim": 48},
    "modernbert": {"local_attention": 8, "bos_token_id": 0, "eos_token_id": 2, "cls_token_id": 0, "sep_token_id": 2},
}


def word_piece_tokenizer():
    letters = string.ascii_lowercase + string.digits
    words = sorted({word for text in DEMO_TEXTS for word in text.split()} | set(letters + string.punctuation))
    vocabulary = ["[CLS]", "[PAD]", "[SEP]", "[UNK]", "[MASK]", *words, *(f"##{letter}" for letter in letters)]
    backend = Tokenizer(models.WordPiece({piece: index for index, piece in enumerate(vocabulary)}, unk_token="[UNK]"))
    backend.normalizer = normalizers.BertNormalizer()
    backend.pre_tokenizer = pre_tokenizers.BertPreTokenizer()
    backend.post_processor = processors.BertProcessing(("[SEP]", 2), ("[CLS]", 0))
    backend.decoder = decoders.WordPiece()
    roles = {f"{role}_token": f"[{role.upper()}]" for role in ("cls", "pad", "sep", "unk", "mask")}
    return PreTrainedTokenizerFast(tokenizer_object=backend, **roles)


def byte_pair_tokenizer(special_tokens=True):
    roles = {
        "cls_token": "<s>",
        "pad_token": "<pad>",
        "sep_token": "</s>",
        "unk_token": "<unk>",
        "mask_token": "<mask>",
    }
    backend = Tokenizer(models.BPE())
    backend.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    backend.decoder = decoders.ByteLevel()
    trainer = trainers.BpeTrainer(
        vocab_size=500, special_tokens=list(roles.values()), initial_alphabet=pre_tokenizers.ByteLevel.alphabet()
    )
    backend.train_from_iterator([*DEMO_TEXTS, *["what?!"] * 500], trainer)
    if special_tokens:
        backend.post_processor = processors.RobertaProcessing(("</s>", 2), ("<s>", 0), add_prefix_space=False)
    return PreTrainedTokenizerFast(tokenizer_object=backend, **roles)


def tiny_editor():
    tokenizer = word_piece_tokenizer()
    tokenizer.backend_tokenizer.post_processor = processors.TemplateProcessing(
        "$A [SEP]", special_tokens=[("[SEP]", 2)]
    )
    tokenizer.add_special_tokens({"eos_token": "[SEP]", "extra_special_tokens": SENTINELS})
    sizes = {"d_model": 32, "d_kv": 16, "d_ff": 48, "num_layers": 1, "num_heads": 2}
    torch.manual_seed(0)
    config = T5Config(vocab_size=len(tokenizer), pad_token_id=1, eos_token_id=2, decoder_start_token_id=1, **sizes)
    return T5ForConditionalGeneration(config), tokenizer


def save(parts, folder):
    for part in parts:
        part.save_pretrained(folder)
    return str(folder)


def tiny_model(kind="bert", labels=("normal", "toxic"), auto_class=AutoModelForSequenceClassification, **changes):
    """Heads of size 16 and a limit of 64 positions. Large weights, so that outputs depend clearly on the words."""
    tokenizer = byte_pair_tokenizer() if kind in {"roberta", "modernbert"} else word_piece_tokenizer()
    settings = {
        "vocab_size": len(tokenizer),
        "hidden_size": 32,
        "num_hidden_layers": 2,
        "num_attention_heads": 2,
        "intermediate_size": 48,
        "max_position_embeddings": 64,
        "initializer_range": 0.25,
        "pad_token_id": tokenizer.pad_token_id,
        "id2label": dict(enumerate(labels)),
    }
    torch.manual_seed(0)
    return auto_class.from_config(AutoConfig.for_model(kind, **settings | SIZES[kind] | changes)).eval(), tokenizer
