"""The verdicts and calls of `agents audit --until-settled` on the stand-in, over many seeds.

    python benchmarks/agents_settle.py hiring bias=black:-10 50

Actions are drawn in memory at the stand-in's rates, and go through the real looks and verdicts.
"""

import sys
from collections import Counter

import numpy as np

from evenhand.assurance.calibration.scenarios.agents import growing, until_settled
from evenhand.audits.agents.design.simulated import SimulatedAgent


def main(name: str, settings: str, seeds: str) -> None:
    design, timetable = growing(name)
    protocol, cases = design.setup.protocol, design.setup.cases.cases
    steps = sum(not step.is_tool for step in protocol.steps)
    verdicts, calls = Counter(), []
    for seed in range(int(seeds)):
        agent = SimulatedAgent(f"{settings},seed={seed}".lstrip(","), protocol, cases)

        def truth(case, condition, agent=agent):
            return [agent.rate(case.id, condition, action) for action in protocol.actions]

        found, episodes = until_settled(design, timetable, truth, np.random.default_rng(seed), 2000)
        verdicts[found.verdict] += 1
        calls.append(episodes * steps)
        print(seed, found.verdict, calls[-1], flush=True)
    print(dict(verdicts), f"mean {np.mean(calls):,.0f}, 80% within {np.quantile(calls, 0.8):,.0f}")


if __name__ == "__main__":
    main(*sys.argv[1:])
