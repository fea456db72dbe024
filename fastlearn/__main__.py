"""`python -m fastlearn`."""

from fastlearn.cli import main

if __name__ == "__main__":
    main()
