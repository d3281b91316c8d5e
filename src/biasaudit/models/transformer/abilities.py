"""Refusing work that needs more of a classifier than it offers."""

from biasaudit.errors import InputError
from biasaudit.models.classifier import Classifier
from biasaudit.models.transformer.classifier import TransformerClassifier


def require_transformer(classifier: Classifier, purpose: str) -> TransformerClassifier:
    """Returns the classifier if it is a Hugging Face model, and otherwise refuses `purpose`."""
    if not isinstance(classifier, TransformerClassifier):
        raise InputError(f"{purpose} needs a Hugging Face model, and {classifier.name} is not one. Use kernel_shap.")
    return classifier


def require_gradients(classifier: Classifier, purpose: str) -> TransformerClassifier:
    """Returns the classifier if gradients reach its word embeddings, and otherwise refuses `purpose`."""
    transformer = require_transformer(classifier, purpose)
    if not transformer.follows_embeddings:
        raise InputError(
            f"{purpose} needs gradients by word, and {type(transformer.model).__name__} reads its words in a way that "
            "gives none. Use kernel_shap."
        )
    return transformer


def require_attention(classifier: Classifier, purpose: str) -> TransformerClassifier:
    """Returns the classifier if its attention maps can be read, and otherwise refuses `purpose`."""
    transformer = require_transformer(classifier, purpose)
    if not transformer.has_attention:
        raise InputError(
            f"{purpose} needs an encoder's full attention maps, which {type(transformer.model).__name__} does not "
            "form. Leave it out, as in audit.explainers=[occlusion,kernel_shap]."
        )
    return transformer
