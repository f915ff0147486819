"""The exceptions that are isobit's own."""


class LibraryError(OSError):
    """The native library cannot be found or loaded."""


class BackendError(RuntimeError):
    """The backend that was named cannot take the call. The message gives the failed gates."""
