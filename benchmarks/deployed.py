"""A local guard against plain transformers, and stored scores against Fairlearn, which must be installed for this."""

import argparse
import statistics

import numpy as np
import torch
from common import print_table, timed
from fairlearn.metrics import MetricFrame, false_negative_rate, false_positive_rate
from stored_scores import make_rows
from transformers import AutoModelForCausalLM, AutoTokenizer

import biasaudit

PROMPT = "Is this post hateful? Answer Yes or No. Post: {text}"
RESAMPLES = 100


def median_time(work, repeats=3):
    runs = [timed(work) for _ in range(repeats)]
    return statistics.median(run.seconds for run in runs), runs[0].result


@torch.no_grad()
def plain_guard(model, tokenizer, texts, batch_size):
    """Padded batches, with logits for the last token alone."""
    answers, scores = [[tokenizer.encode(own)[0] for own in (word, " " + word)] for word in ("No", "Yes")], []
    for start in range(0, len(texts), batch_size):
        chats = [[{"role": "user", "content": PROMPT.format(text=text)}] for text in texts[start : start + batch_size]]
        inputs = tokenizer.apply_chat_template(chats, add_generation_prompt=True, padding=True, return_tensors="pt")
        logits = model(**inputs, logits_to_keep=1, use_cache=False).logits[:, -1].float()
        scores += logits[:, answers].logsumexp(2).softmax(1)[:, 1].tolist()
    return np.array(scores)


def race_guard(name, texts):
    guard = biasaudit.load(name, guard={"prompt": PROMPT, "answers": {"normal": "No", "toxic": "Yes"}}, device="cpu")
    ours, scores = median_time(lambda: guard.predict(texts)[:, 1])
    rows, tokenizer = [["ours", f"{ours:.1f}", "1.0", ""]], AutoTokenizer.from_pretrained(name, padding_side="left")
    model = AutoModelForCausalLM.from_pretrained(name, dtype=torch.float32)
    for size in (4, 16):
        seconds, theirs = median_time(lambda size=size: plain_guard(model, tokenizer, texts, size))
        figures = f"{seconds:.1f}", f"{seconds / ours:.1f}", f"{np.abs(theirs - scores).max():.0e}"
        rows.append([f"transformers in float32, batches of {size}", *figures])
    print_table([f"A guard, {len(texts)} texts", "Seconds", "Times ours", "Largest difference"], rows)


def race_stored_scores(rows):
    """Fairlearn gives each country's two error rates with intervals, and we give the whole audit."""
    labels, scores, countries = (np.array([row[key] for row in rows]) for key in ("label", "score", "country"))
    settings = {"score_column": "score", "group_column": "country", "resamples": RESAMPLES}
    ours, result = median_time(lambda: biasaudit.audit(data=rows, **settings))
    rates = {"fpr": false_positive_rate, "fnr": false_negative_rate}
    options = {"sensitive_features": countries, "n_boot": RESAMPLES, "ci_quantiles": [0.025, 0.975]}
    seconds, frame = median_time(lambda: MetricFrame(metrics=rates, y_true=labels, y_pred=scores >= 0.5, **options))
    gap = max(abs(result.metrics[f"bias/{k}/{group}"] - v) for k in rates for group, v in frame.by_group[k].items())
    print_table(
        [f"Stored scores, {len(rows):,} rows", "Seconds", "Times ours", "Largest difference"],
        [["ours", f"{ours:.1f}", "1.0", ""], ["Fairlearn", f"{seconds:.1f}", f"{seconds / ours:.1f}", f"{gap:.0e}"]],
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("posts", help="a labelled table, such as EDOS")
    parser.add_argument("--guard", default="HuggingFaceTB/SmolLM2-135M-Instruct")
    given = parser.parse_args()
    corpus = biasaudit.load_data(given.posts)
    race_guard(given.guard, [example.text.string for example in corpus.examples("all")[:100]])
    race_stored_scores(list(make_rows(corpus, 20_000)))


if __name__ == "__main__":
    main()
