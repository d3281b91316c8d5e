"""Language models that are asked whether a text is harmful, locally or behind the chat endpoint."""
