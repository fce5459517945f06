"""`python -m qdfast`."""

from qdfast.cli import main

if __name__ == "__main__":
    main()
