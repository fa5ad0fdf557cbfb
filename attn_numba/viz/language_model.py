"""A real language model for a lesson: loading it if this machine can, and showing what two attentions made it write."""

import re
import warnings
from collections import Counter
from importlib.util import find_spec
from typing import Any

import numpy as np

from attn_numba import course, gpu
from attn_numba.course.workspace.catalogue import exercises_here
from attn_numba.viz._render import markup, style
from attn_numba.viz._render.markup import Display

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
_SKIPPED = "So the cells that run the model are skipped. You can read on, and the exercises do not need it."
_KINDS = {  # by a pattern for the name that PyTorch's dispatcher gives an operation
    "attention": "attention",
    "mm$": "matrix products",
    "^cat$": "joining arrays, for the cache and for RoPE",
}
_OTHER = "small steps: norms, RoPE, additions and so on"


def load(name: str = MODEL) -> tuple[Any, Any]:
    """A model in float16, on the GPU if there is one, and its tokenizer. Or two Nones, after saying what is missing."""
    if missing := [package for package in ("torch", "transformers") if not find_spec(package)]:
        print(f"This machine lacks {' and '.join(missing)}. {_SKIPPED}")
        print(f"To run them, run `%pip install {' '.join(missing)}` in a cell, and restart the kernel.")
        return None, None
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "IProgress not found")
        import torch
        import transformers
        from transformers import AutoModelForCausalLM, AutoTokenizer

    if int(transformers.__version__.partition(".")[0]) < 5:
        print(f"This machine has Transformers {transformers.__version__}, and the lesson needs 5 or later. {_SKIPPED}")
        print("To run them, run `%pip install --upgrade transformers` in a cell, and restart the kernel.")
        return None, None
    transformers.logging.disable_progress_bar()
    print(f"Loading {name}. The first time, it has to be downloaded.")
    try:
        tokenizer = AutoTokenizer.from_pretrained(name, padding_side="left")
        model: Any = AutoModelForCausalLM.from_pretrained(name, dtype=torch.float16)
    except Exception as error:  # a broken download comes as an error of whichever library was fetching it
        print(f"It could not be loaded. {_SKIPPED}\nThe cause: {error}")
        print("With no network, copy the model's folder from another machine, and give its path to `load`.")
        return None, None
    tokenizer.pad_token = tokenizer.pad_token or tokenizer.eos_token
    on_gpu = torch.cuda.is_available() and gpu.is_available()
    print("It is on the GPU." if on_gpu else "It is on the CPU, so the workshop's kernels will run on the simulator.")
    return model.to("cuda" if on_gpu else "cpu"), tokenizer


def is_finished(exercise: str) -> bool:
    """Whether the checker finds the learner's file right. If it does not, this says so."""
    if exercise not in exercises_here():  # a class's bundle may leave it out
        print(f"This workshop has no exercise {exercise}.")
        return False
    if course.check(exercise).right:
        return True
    print(f'{course.find(exercise).file} is not finished, and check("{exercise}") says what is left to do.')
    return False


def agreement(tokenizer: Any, expected: Any, found: Any) -> Display:
    """Two results of `generate`, with their logits, for one prompt: how near the second came to choosing otherwise."""
    theirs, ours = (np.array([step[0].float().cpu().numpy() for step in one.logits]) for one in (expected, found))
    steps = min(len(theirs), len(ours))
    differing = np.flatnonzero(theirs[:steps].argmax(axis=1) != ours[:steps].argmax(axis=1))
    if differing.size:
        steps = differing[0] + 1  # from here on they continue different texts
        verdict = f"The two part at token {steps}, so the chart ends there."
    else:
        verdict = f"The same {markup.counted(steps, 'token')} from both."
    theirs, ours = theirs[:steps], ours[:steps]
    second, best = np.sort(theirs, axis=1)[:, -2:].T
    leads, gaps = best - second, np.abs(ours - theirs).max(axis=1)
    words = [repr(tokenizer.decode(token))[1:-1] for token in theirs.argmax(axis=1)]
    figures = f"The smallest lead is {leads.min():.3f}, and the largest difference in any logit is {gaps.max():.3f}."
    chart = markup.image(
        _agreement_chart(words, leads, gaps), "Each token's lead, beside the difference in the logits."
    )
    return markup.stack(markup.heading(verdict), chart, markup.paragraph(figures))


def operations(model: Any) -> Display:
    """Count what PyTorch is asked to compute in one decoding step with SDPA, which the model is left set to."""
    import torch
    from torch.utils._python_dispatch import TorchDispatchMode

    class Counting(TorchDispatchMode):
        def __init__(self) -> None:
            super().__init__()
            self.counts: Counter[str] = Counter()

        def __torch_dispatch__(self, operation: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
            name = operation.overloadpacket.__name__
            if not (operation.is_view or name.endswith("view")):
                self.counts[next((kind for pattern, kind in _KINDS.items() if re.search(pattern, name)), _OTHER)] += 1
            return operation(*args, **kwargs or {})

    model.set_attn_implementation("sdpa")
    prompt = torch.ones((1, 1), dtype=torch.long, device=model.device)
    one, two = Counting(), Counting()
    for tokens, counting in ((1, one), (2, two)):
        with counting:
            model.generate(prompt, attention_mask=prompt, max_new_tokens=tokens, min_new_tokens=tokens, do_sample=False)
    counts = two.counts - one.counts
    rows = [(kind, f"{count:,}") for kind, count in [*counts.most_common(), ("in all", counts.total())]]
    about = "Counted in one decoding step with SDPA. Changes of shape, which move no data, are left out."
    return markup.stack(markup.table([("operation", "calls for one token"), *rows]), markup.aside(about))


def _agreement_chart(words: list[str], leads: np.ndarray, gaps: np.ndarray) -> style.Picture:
    picture = style.figure(9, 3.4)
    axes = picture.subplots()
    style.tidy(axes)
    places = np.arange(len(words))
    axes.bar(places - 0.2, leads, 0.4, color=style.BLUE, label="the best logit's lead over the second best")
    axes.bar(places + 0.2, gaps, 0.4, color=style.ORANGE, label="the largest difference between the two runs' logits")
    axes.set_yscale("log")
    axes.set_ylim(1e-3, 2 * max(10, *np.nan_to_num([*leads, *gaps], posinf=0)))
    axes.yaxis.set_major_formatter("{x:g}")
    axes.set_xticks(places, words, rotation=35 if len(words) < 30 else 90, ha="right", parse_math=False)
    picture.legend(loc="outside upper center", ncols=2, frameon=False, fontsize=9, labelcolor=style.INK)
    style.caption(picture, "The tokens of the first run, in order. Each mark on the scale is ten times the one below.")
    return picture
