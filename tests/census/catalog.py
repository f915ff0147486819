"""A program is a function of a seeded generator and a size, which gives its results."""

PROGRAMS = {}


def program(small, large):
    """`small` is the size for the tests, and `large` one that takes a second or two."""

    def register(function):
        function.small, function.large = small, large
        PROGRAMS[function.__name__] = function
        return function

    return register
