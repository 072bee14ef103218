"""A model from a .npz or Matlab .mat file. Nothing in it is unpickled or evaluated."""

from holevo_sdp.files.model import read_model

__all__ = ["read_model"]
