"""`python -m attn_numba` is the `attn` command."""

from attn_numba.cli import main

if __name__ == "__main__":
    main()
