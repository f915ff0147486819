"""`python -m isobit` is the `isobit` command."""

from _isobit_command import main

if __name__ == "__main__":
    main()
