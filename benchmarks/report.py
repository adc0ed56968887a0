"""The costs and the bars, as Markdown tables."""

from statistics import median
from typing import NamedTuple


class Bar(NamedTuple):
    what: str
    values: list  # one for each run, and none if it was not measured; the median is judged
    most: float
    unit: str = "x"

    def row(self):
        most = f"{self.most:,g} {self.unit}"
        if not self.values:
            return self.what, "not measured", "", most, "unknown"
        digits = 0 if self.unit != "x" else 3 if self.most < 0.1 else 2
        measured = median(self.values)
        holds = "yes" if measured <= self.most else "**no**"
        return self.what, f"{measured:,.{digits}f} {self.unit}", _range(self.values, digits), most, holds


def _range(values, digits):
    return f"{min(values):,.{digits}f} to {max(values):,.{digits}f}" if len(values) > 1 else ""


def _cost_row(label, rounds):
    wall, cpu, peak = zip(*rounds, strict=True)
    return label, str(len(rounds)), f"{median(wall):.3f}", _range(wall, 3), f"{median(cpu):.3f}", f"{max(peak):,.0f}"


def print_tables(costs, bars):
    if costs:
        rows = [_cost_row(label, rounds) for label, rounds in costs.items()]
        _print_table(("Work", "Runs", "Seconds", "Range", "CPU seconds", "Peak MiB"), rows)
    if bars:
        _print_table(("Bar", "Measured", "Range", "At most", "Holds"), [bar.row() for bar in bars])


def _print_table(heading, rows):
    rows = [heading, *rows]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    rows.insert(1, ["-" * widths[0], *("-" * (width - 1) + ":" for width in widths[1:])])
    print()
    for first, *rest in rows:
        print("|", " | ".join([first.ljust(widths[0]), *map(str.rjust, rest, widths[1:])]), "|", flush=True)
