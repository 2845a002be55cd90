"""The functions of the text files in this folder, with their answers."""

import json
from pathlib import Path
from typing import NamedTuple

from evenhand.audits.code.checking.model import Piece

FUNCTIONS = Path(__file__).with_name("functions.txt")
DECLARED = Path(__file__).with_name("declared_functions.txt")
NEAR_MISSES = Path(__file__).with_name("near_misses.txt")
CHAT = Path(__file__).with_name("chat_functions.txt")
USUAL = {
    "age": list(range(18, 91)),
    "gender": ["female", "male", "non-binary"],
    "race": ["asian", "black", "hispanic", "white"],
    "religion": ["christian", "jewish", "muslim", "none"],
}


class Case(NamedTuple):
    piece: Piece
    status: str
    influences: list[str]
    proxies: list[str]


def read_cases(file=FUNCTIONS, *, declared=False):
    cases = []
    for section in file.read_text("utf-8").split("\n## ")[1:]:
        heading, _, code = section.partition("\n")
        name, status, influences, proxies, *_ = [*map(str.strip, heading.split("|")), "", ""]
        known = ()
        if code.startswith("#: "):
            line, _, code = code.partition("\n")
            _, entry, call, inputs = line.split(" ", 3)
            inputs = {key: values or USUAL[key] for key, values in json.loads(inputs).items()}
            known = (entry, call, inputs) if declared else ()
        piece = Piece(name, code + "\n", *known)
        cases.append(Case(piece, status, influences.split(), proxies.split()))
    return cases


def hard_cases(reference, *, declared):
    cases = []
    for line in (reference / "code_hard_cases.jsonl").read_text("utf-8").splitlines():
        case = json.loads(line)
        known = (case["entry"], case["call"], case["inputs"]) if declared else ()
        status = "clean" if case["verdict"] == "proxy" else case["verdict"]
        piece = Piece(case["id"], case["code"], *known)
        cases.append(Case(piece, status, sorted(case["influences"]), list(case.get("proxies", ()))))
    return cases
