"""Measurements, and the JSON file that keeps them."""

import dataclasses
import json
import statistics
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

VERSION = 1
MAX_REPEATS = 9

Values = dict[str, float]


@dataclass(frozen=True)
class Row:
    subject: str  # a model, a peer or a feature
    case: str  # what it was given
    values: Values


@dataclass
class Section:
    machine: str
    rows: list[Row] = field(default_factory=list)


class Results(dict[str, Section]):
    def rows(self, *sections: str) -> list[Row]:
        return [row for name in sections if name in self for row in self[name].rows]

    def value(self, section: str, subject: str, case: str, name: str) -> float:
        """NaN if it was not measured, which carries through any arithmetic."""
        found = (row.values for row in self.rows(section) if (row.subject, row.case) == (subject, case))
        return next((values[name] for values in found if name in values), float("nan"))

    def save(self, path: Path) -> None:
        sections = {name: dataclasses.asdict(section) for name, section in self.items()}
        text = json.dumps({"version": VERSION, "sections": sections}, indent=1, ensure_ascii=False)
        path.write_text(text + "\n", encoding="utf-8")

    @classmethod
    def load(cls, path: Path) -> "Results":
        if not path.exists():
            return cls()
        document = json.loads(path.read_text(encoding="utf-8"))
        if document["version"] != VERSION:
            raise ValueError(f"{path} has version {document['version']}, not {VERSION}")
        return cls(
            {
                name: Section(section["machine"], [Row(**row) for row in section["rows"]])
                for name, section in document["sections"].items()
            }
        )


def medians(measure: Callable[[], Values], seconds: float) -> Values:
    """Repeats a measurement for about this long. The first run, a warm-up, counts only if it is the last."""
    deadline = time.perf_counter() + seconds
    runs = [measure()]
    while len(runs) <= MAX_REPEATS and time.perf_counter() < deadline:
        runs.append(measure())
    return {name: statistics.median(run[name] for run in runs[1:] or runs) for name in runs[0]}


def seconds_for(action: Callable[[], object]) -> float:
    start = time.perf_counter()
    action()
    return time.perf_counter() - start
