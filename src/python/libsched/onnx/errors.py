"""Why a model is refused."""

from libsched import Error


class ModelError(Error):
    """The model is damaged or breaks ONNX's rules, or the inputs do not fit it."""


class UnsupportedError(ModelError):
    """The model is valid, but has an operator, a type or an attribute that has no formula here."""
