"""The spectral form of a model, the target matrix of a question, and the Fisher matrices."""
