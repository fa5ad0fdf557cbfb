"""What the tests of the lessons' drawings share."""

from itertools import combinations

from matplotlib.backends.backend_agg import FigureCanvasAgg


def assert_legible_and_says(picture, says):
    """Each of `says` is in some text of the picture, no two texts overlap, and none is cut off."""
    FigureCanvasAgg(picture).draw()
    texts = [text for text in (*picture.texts, *picture.axes[0].texts) if text.get_text()]
    places = [(text.get_text(), text.get_window_extent()) for text in texts]
    assert [some for some in says if not any(some in words for words, _ in places)] == []
    assert [(a, b) for (a, here), (b, there) in combinations(places, 2) if here.overlaps(there)] == []
    assert [words for words, box in places if picture.bbox.padded(1).count_contains(box.corners()) < 4] == []
