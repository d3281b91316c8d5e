"""Changes to training that aim to lessen bias. Each adds a loss term or changes a batch."""
