"""Writing and scoring ERASER's files of rationales."""
