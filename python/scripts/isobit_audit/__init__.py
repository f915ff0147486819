"""`isobit audit`. It needs only the library of Python 3.9 or later."""
