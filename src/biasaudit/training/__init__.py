"""The LightningModule, the DataModule and the mitigations."""
