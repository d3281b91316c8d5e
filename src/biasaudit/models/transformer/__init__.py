"""The engine that runs a Hugging Face model."""
