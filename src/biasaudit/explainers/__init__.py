"""A file a method. Each takes many texts at once and gives one score a word."""
