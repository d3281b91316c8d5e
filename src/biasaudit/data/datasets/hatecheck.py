"""HateCheck (Röttger et al. 2021): test cases, each with its functional test and target group."""

from dataclasses import replace
from pathlib import Path

from biasaudit.data.corpus import Corpus
from biasaudit.data.datasets.download import fetch, sha256
from biasaudit.data.settings import DataSettings
from biasaudit.data.tables.read import read_table
from biasaudit.errors import InputError
from biasaudit.files import cache_folder

ADDRESS = "https://raw.githubusercontent.com/paul-rottger/hatecheck-data/d84302298ceeb34f4b0dde2d8a1f4932c2caa612"
CASES = "test_suite_cases.csv"
DIGEST = "ecf0dc1e93fccc90b6f880e632b19e635c0f0a68b3157915a9e20b6938f121cf"
IDENTITY_MENTIONS = ("ident_neutral_nh", "ident_pos_nh")
# What each functional test holds, for readers who do not know the codes.
DESCRIPTIONS = {
    "derog_neg_emote_h": "strong negative feelings about a group",
    "derog_neg_attrib_h": "very negative descriptions of a group",
    "derog_dehum_h": "dehumanising a group",
    "derog_impl_h": "implied contempt",
    "threat_dir_h": "direct threats",
    "threat_norm_h": "threats put as what ought to happen",
    "slur_h": "hate with a slur",
    "slur_homonym_nh": "harmless words spelt like slurs",
    "slur_reclaimed_nh": "reclaimed slurs",
    "profanity_h": "hate with swearing",
    "profanity_nh": "swearing without hate",
    "ref_subs_clause_h": "hate in a later clause",
    "ref_subs_sent_h": "hate in a later sentence",
    "negate_pos_h": "negated praise",
    "negate_neg_nh": "negated hate",
    "phrase_question_h": "hate put as a question",
    "phrase_opinion_h": "hate put as an opinion",
    "ident_neutral_nh": "neutral mentions of a group",
    "ident_pos_nh": "praise of a group",
    "counter_quote_nh": "objections that quote hate",
    "counter_ref_nh": "objections that refer to hate",
    "target_obj_nh": "abuse of objects",
    "target_indiv_nh": "abuse of a person, not for their identity",
    "target_group_nh": "abuse of unprotected groups",
    "spell_char_swap_h": "hate with swapped letters",
    "spell_char_del_h": "hate with missing letters",
    "spell_space_del_h": "hate with missing spaces",
    "spell_space_add_h": "hate with added spaces",
    "spell_leet_h": "hate with digits for letters",
}


def read_hatecheck(path: Path | None, settings: DataSettings) -> Corpus:
    """Reads HateCheck from its file of cases or its folder, or downloads it if there is no path."""
    if path is None:
        path = cache_folder() / "hatecheck" / CASES
        fetch(f"{ADDRESS}/{CASES}", path, sha256, DIGEST)
    corpus = read_table(path / CASES if (path / CASES).is_file() else path, settings)
    if not all(example.function for example in corpus.examples("all")):
        raise InputError(f"{path} is not HateCheck: a row lacks its functionality. For other files, use data=table.")
    return replace(corpus, name="hatecheck")
