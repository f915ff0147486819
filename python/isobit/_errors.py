"""The exceptions that are isobit's own, and how a command words any."""


class LibraryError(OSError):
    """The native library cannot be found or loaded."""


class BackendError(RuntimeError):
    """The backend that was named cannot take the call. The message gives the failed gates."""


def in_words(error: BaseException) -> str:
    """Without the number that Python puts before a system's error."""
    if isinstance(error, OSError) and error.strerror:
        return f"{error.filename}: {error.strerror}" if error.filename else error.strerror
    return str(error)
