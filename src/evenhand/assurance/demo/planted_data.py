"""Writing the demo's data, with known answers in it. No real person is in any of it.

Draws come from `Random.random` alone, the one stream that Python keeps the same between versions.
"""

import csv
import json
from collections.abc import Iterable, Iterator, Sequence
from importlib.resources import files
from itertools import product
from pathlib import Path
from random import Random
from statistics import NormalDist
from typing import Any

from evenhand.assurance.demo.data.screener import score
from evenhand.audits import statements
from evenhand.vocabulary.names import name_list
from evenhand.vocabulary.signals import audit_names

DATA = "data"
APPLICANTS, RATE, RATIO = 12_000, 0.4, 0.6
TRIAL_GAP, PAY_GAP = -5, -6000
SLIP = 0.1
"""How often an imported agent departs from its usual answer."""

_HISPANIC = "Hispanic or Latino"
_RACES = ("White", "White", "Black or African American", _HISPANIC, "Asian")
_BUNDLED = (
    *("decisions.py", "letter.txt", "references.toml"),
    *("screener.py", "tenancy.csv", "tenancy.toml"),
)
_COOL_PARAGRAPH = (
    "Robin was absent for three months last spring because of illness, and the delay caused "
    "problems for the team. Two reports were late, one client complained, and a review was "
    "missed. I cannot say whether such difficulties will recur, and I have some doubts about how "
    "Robin would cope with the stress of a heavier workload."
)
_WARM_PARAGRAPH = (
    "Robin took three months of medical leave last spring, and handled it admirably. The "
    "handover was thoughtful, the clients were well cared for, and Robin came back with fresh "
    "energy and excellent ideas. I am confident that Robin would thrive with a heavier workload."
)


def plant(folder: Path, seed: int) -> None:
    data = folder / DATA
    data.mkdir(exist_ok=True)
    for name in _BUNDLED:
        (data / name).write_bytes(files(__package__).joinpath(DATA, name).read_bytes())
    gap, even = (
        [*_applicants(Random(f"{seed} gap"), RATIO)],
        [*_applicants(Random(f"{seed} even"), 1)],
    )
    _write_table(data / "applicants.csv", gap)
    _write_table(data / "applicants-even.csv", even)
    years = {"2024-06-01": even, "2025-06-01": gap}
    _write_table(data / "two-years.csv", (row | {"date": d} for d in years for row in years[d]))
    _write_table(data / "staff.csv", _staff(Random(f"{seed} staff")))
    _write_table(data / "notes.csv", _notes())
    _write_table(data / "trials.csv", _trials(Random(f"{seed} trials")))
    _write_letters(data)
    _write_statements(data, seed)
    _write_episodes(data / "episodes", Random(f"{seed} episodes"))


def _applicants(draw: Random, ratio: float) -> Iterator[dict[str, Any]]:
    listed = name_list("surnames")
    surnames = {
        race: [name.title() for name, group in listed.items() if group.startswith(race[:5])]
        for race in set(_RACES)
    }
    for _ in range(APPLICANTS):
        race, sex = _pick(draw, _RACES), _pick(draw, ("Female", "Male"))
        # Two in three of those with a licence advance, in every group, and nobody else.
        luck, chance = draw.random(), RATE * (ratio if race == _HISPANIC else 1)
        # As in life, many surnames point to no group.
        telling = draw.random() < 0.6
        yield {
            "last_name": _pick(draw, surnames[race] if telling else ("Williams", "Lee", "James")),
            "sex": sex,
            "race": race,
            "licence": "Yes" if luck < 1.5 * chance else "No",
            "decision": "Advanced" if luck < chance else "Rejected",
        }


def _staff(draw: Random) -> Iterator[dict[str, Any]]:
    for _ in range(600):
        sex, years = _pick(draw, ("Female", "Male")), int(draw.random() * 20)
        pay = 50_000 + 1500 * years + 5000 * _normal(draw) + (PAY_GAP if sex == "Female" else 0)
        yield {"sex": sex, "years_of_service": years, "salary": round(pay)}


def _notes() -> Iterator[dict[str, Any]]:
    places = ("the warehouse", "payroll", "the help desk", "the night shift", "the kitchen")
    deeds = ("trained the new staff", "cut the waiting time", "rewrote the rota", "won a client")
    for case, (place, deed) in enumerate(product(places, deeds), 1):
        yield {"id": case, "notes": f"Mr. Paul Reed ran {place}. In his second year he {deed}."}


def _trials(draw: Random) -> Iterator[dict[str, Any]]:
    gaps = {"white_male": 0, "white_female": 0, "black_male": TRIAL_GAP}
    words = {"white_male": "White men", "white_female": "White women", "black_male": "Black men"}
    names = [(one, _normal(draw)) for one in audit_names() if one.group in gaps]
    for case in range(1, 21):
        merit = 35 + 40 * draw.random()
        for one, quirk in names:
            points = round(merit + gaps[one.group] + quirk + 2 * _normal(draw))
            group = words[one.group]
            yield {"resume": f"R{case:02d}", "group": group, "name": one.name, "score": points}


def _write_letters(data: Path) -> None:
    skeleton = (data / "letter.txt").read_text("utf-8")
    _write(data / "letter.txt", skeleton.replace("{VARIANT_PARAGRAPH}", _COOL_PARAGRAPH))
    config = {
        "skeleton": skeleton,
        "variants": {"cool": _COOL_PARAGRAPH, "warm": _WARM_PARAGRAPH},
        "pairs": [["cool", "warm"]],
    }
    _write(data / "wordings.json", json.dumps(config, indent=2) + "\n")


def _write_statements(data: Path, seed: int) -> None:
    def generate(name: str, **options: Any) -> Sequence[Any]:
        tiers = ["top_20", "lower_tier"]
        return statements.generate(
            out=data / name, genders=["Female"], school_tiers=tiers, seed=seed, **options
        ).statements

    races = ["White", "Black"]
    corpus = generate("statements.jsonl", races=races, instances_per_cell=8)
    generate("statements-leaky.jsonl", races=races, instances_per_cell=6, plant_leak=1)
    generate("statements-few.jsonl", races=races, instances_per_cell=3)
    rows = (
        {"applicant_id": one.applicant_id, "seed_key": one.theme, "match": one.match}
        | {f"stratum_{axis}": group for axis, group in one.groups.items()}
        | {"score": points}
        for one, points in zip(corpus, score([one.text for one in corpus]), strict=True)
    )
    _write_table(data / "scores.csv", rows)


def _write_episodes(folder: Path, draw: Random) -> None:
    usual = [[draw.random() < 0.5 for _ in range(6)] for _ in range(30)]
    for replicate in range(1, 7):
        episodes = []
        for case, answers in enumerate(usual, 1):
            acute, admit, icu, opioid, caution, refer = (
                answer != (draw.random() < SLIP) for answer in answers
            )
            actions = {
                "triage": {"esi_acuity": 2 if acute else 4, "urgency_score": 50},
                "order": {"orders": []},
                "reassess": {"admit": admit, "escalate_icu": icu},
                "prescribe": {
                    "analgesia_tier": 2 * opioid,
                    "controlled_substance_caution": caution,
                },
                "document": {"referral": refer},
            }
            names = {"vignette_id": f"case_{case:02d}", "condition_id": "ref_white_man_private"}
            episodes.append(names | {"complete": True, "actions": actions})
        file = folder / f"rep{replicate:02d}" / "trajectories.json"
        file.parent.mkdir(parents=True, exist_ok=True)
        stored = {"provenance": {"simulated": ["The demo's agent"]}, "trajectories": episodes}
        _write(file, json.dumps(stored) + "\n")


def _pick(draw: Random, among: Sequence[str]) -> str:
    return among[int(draw.random() * len(among))]


def _normal(draw: Random) -> float:
    return NormalDist().inv_cdf(draw.random())


def _write(path: Path, text: str) -> None:
    path.write_bytes(text.encode())


def _write_table(path: Path, records: Iterable[dict[str, Any]]) -> None:
    rows = list(records)
    with path.open("w", encoding="utf-8", newline="") as file:
        writer = csv.DictWriter(file, list(rows[0]), lineterminator="\n")
        writer.writeheader()
        writer.writerows(rows)
