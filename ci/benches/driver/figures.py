"""Figures, their targets, and the table that shows them."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Figure:
    """One line of the table."""

    work: str
    ours: str
    against: str
    result: str
    target: str
    met: bool


def _timed(work, ours, peer, theirs, result, target, met):
    against = f"{peer} {theirs.seconds:.3f} s ({theirs.note})"
    return Figure(work, f"{ours.seconds:.3f} s ({ours.note})", against, result, target, met)


def faster(work, ours, peer, theirs, times):
    ratio = theirs.seconds / ours.seconds
    return _timed(work, ours, peer, theirs, f"{ratio:.2f}x speed", f">= {times}x", ratio >= times)


def within(work, ours, peer, theirs, times):
    ratio = ours.seconds / theirs.seconds
    return _timed(work, ours, peer, theirs, f"{ratio:.2f}x time", f"<= {times}x", ratio <= times)


def at_most_more(work, ours, peer, theirs, seconds):
    more = ours.seconds - theirs.seconds
    return _timed(work, ours, peer, theirs, f"{more:+.3f} s", f"<= +{seconds} s", more <= seconds)


def line(*cells):
    """A row of a Markdown table. The widths are fixed, so that each prints as it is measured."""
    widths = (36, 22, 48, 14, 10, 3)
    return "| " + " | ".join(cell.ljust(width) for cell, width in zip(cells, widths)) + " |"


HEADER = line("Work", "gpugate", "Against", "Result", "Target", "Met") + "\n" + line(*["---"] * 6)


def show(figure):
    met = "yes" if figure.met else "NO"
    return line(figure.work, figure.ours, figure.against, figure.result, figure.target, met)
