"""`python -m attn_numba.course.starters`, in a checkout, makes exercises/ from solutions/."""

from attn_numba.course.workspace.starters import regenerate
from attn_numba.workshop import find_root

if __name__ == "__main__":
    for kept in regenerate(find_root()):
        print(f"{kept.file} has been edited, so it was left alone. Move it away to get the new starter.")
