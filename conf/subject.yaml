# A .ckpt, a run folder, or a Hugging Face folder or name.
checkpoint: null
# null is the checkpoint's own seed, or else 0.
seed: null
# null is a GPU if there is one.
device: null

model:
  # Needed only where the model neither records its toxic labels nor names them clearly.
  positive_labels: null
