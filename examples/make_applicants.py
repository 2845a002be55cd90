"""Writes applicants.csv: a synthetic export with a known gap. No real person is in it.

The screener scores Black applicants lower than others of the same ability, by about a third of a
standard deviation. Nothing else is planted.
"""

import csv
import gzip
from pathlib import Path

import numpy as np

PEOPLE = 4000
SEXES = {"Male": 0.50, "Female": 0.47, "Decline to self-identify": 0.03}
RACES = {
    "White (Not Hispanic or Latino)": 0.44,
    "Black or African American": 0.19,
    "Hispanic or Latino": 0.17,
    "Asian": 0.12,
    "Two or More Races": 0.035,
    "American Indian or Alaskan Native": 0.008,
    "Native Hawaiian or Other Pacific Islander": 0.007,
    "Decline to self-identify": 0.03,
}
JOBS = {"Analyst": 0.3, "Engineer": 0.25, "Support": 0.45}


def main() -> None:
    rng = np.random.default_rng(1)
    sex, race, job = (rng.choice(list(d), PEOPLE, p=list(d.values())) for d in (SEXES, RACES, JOBS))
    ability = rng.normal(size=PEOPLE)
    seen = 0.8 * ability + 0.6 * rng.normal(size=PEOPLE) - 0.35 * np.char.startswith(race, "Black")
    score = np.clip(np.rint(60 + 14 * seen), 0, 100).astype(int)
    decision = np.where(score >= 64, "Advanced", "Rejected")
    decision[rng.random(PEOPLE) < 0.015] = "Pending"
    interviewed = (decision == "Advanced") & (rng.random(PEOPLE) < 0.7)
    hired = interviewed & (ability + rng.normal(size=PEOPLE) > 0.8)
    stage = np.select(
        [hired, interviewed, decision == "Advanced"], ["Hired", "Interview", "Screen"], "Applied"
    )
    columns = {
        "applicant_id": [f"A{number:04d}" for number in range(1, PEOPLE + 1)],
        "job": job,
        "sex": sex,
        "race": race,
        "score": score,
        "decision": decision,
        "furthest_stage": stage,
        "qualified": np.where(ability > 0.2, "Yes", "No"),
    }
    log = Path(__file__).with_name("applicants.csv")
    with log.open("w", newline="") as file:
        writer = csv.writer(file, lineterminator="\n")
        writer.writerow(columns)
        writer.writerows(zip(*columns.values(), strict=True))
    bundled = log.parents[1] / "src/evenhand/web/auditing/applicants.csv.gz"  # for `serve`
    bundled.write_bytes(gzip.compress(log.read_bytes(), mtime=0))


if __name__ == "__main__":
    main()
