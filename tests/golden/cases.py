"""The cases whose outputs are compared. They use only commands, so any revision can run them."""

import hashlib
import io
import json
import re
import shlex
import shutil
import sys
import time
from contextlib import chdir, redirect_stderr, redirect_stdout
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from tests.compatibility.commands import COMMANDS, GENERATE
from tests.golden.reasons import REASONS, write_inputs
from tests.manual import SCRIPTS, examples

_WRITTEN = {".json", ".jsonl", ".html", ".md", ".csv", ".txt", ".toml", ".py"}
_FIGURE = re.compile(r"(?<=data:image/svg\+xml;base64,)[A-Za-z0-9+/=]+")
# The hashes of files that hold a time, which are masked.
_timed_hashes = set()


def cases(root):
    """Each case by name. `root` is the checkout that supplies the inputs."""
    formats = root / "tests" / "formats"
    found = {"help": partial(_help, root), "calibrate": _calibrate}
    for file in sorted(formats.glob("result-*.json")):
        found[f"fixture-{file.stem.removeprefix('result-')}"] = partial(_fixture, file)
    for kind, command in (COMMANDS | {"statements_generate": GENERATE}).items():
        found[f"stored-{kind.replace('_', '-')}"] = partial(_stored, formats, kind, command)
    for step in sorted((root / "examples" / "demo").iterdir()):
        found[f"demo-{step.name}"] = partial(_demo, step.name)
    for page in sorted((root / "docs").rglob("*.md")):
        if any(isinstance(example, list) for example in examples(page)):
            found[f"manual-{page.stem}"] = partial(_manual, root, page)
    return found | {f"reason-{name}": partial(_reason, name) for name in REASONS}


def _help(root):
    reference = next((root / "docs").rglob("commands.md")).read_text(encoding="utf-8")
    for words in ["evenhand", *re.findall(r"(?m)^#+ `?(evenhand [a-z -]+)", reference)]:
        run(f"{words} --help")
    run("four-fifths --help")
    run("cohort-snapshot --help")


def _calibrate():
    run("evenhand calibrate --quick --workers 1 --out result.json")


def _fixture(file):
    shutil.copy(file, "stored.json")
    run("evenhand report stored.json --out folder")
    run("evenhand report stored.json --out report.md --json --fail-on disparity")


def _stored(formats, kind, command):
    shutil.unpack_archive(formats / "runs-1" / f"{kind}.zip")
    for ending in ("--dry-run", "--out run --max-calls 0", "--out run --max-calls 0 --seed 1"):
        run(f"evenhand {command} {ending}")
    for line in ("analyze run", "verify run", "runs .", f"{command} --max-calls 1", command):
        run(f"evenhand {line}")


def _demo(step):
    summary = json.loads(run(f"evenhand demo --offline --workers 1 --only {step} --out . --json"))
    (command,) = (one["command"] for one in summary["steps"] if one["name"] == step)
    run(f"evenhand report {step} --out report.md")
    if " --system " in command or " --models " in command:
        run(f"{command} --dry-run --json")
    else:
        run(f"evenhand verify {step}")


def _manual(root, page):
    shutil.copytree(root / "examples", "examples", ignore=shutil.ignore_patterns("demo"))
    for example in examples(page):
        if isinstance(example, list) and example[1] != "calibrate":
            run(shlex.join(example))


def _reason(name):
    write_inputs(name)
    run(f"evenhand {REASONS[name]} --out result.json")
    run("evenhand report result.json --out report.html")
    assert f'"reason": "{name.partition("-")[0]}"' in Path("result.json").read_text("utf-8"), name


def run(line):
    """Print a command, its exit status and its two streams. Returns its standard output."""
    script, *words = shlex.split(line)
    out, err = (io.TextIOWrapper(io.BytesIO(), "utf-8", write_through=True) for _ in range(2))
    with redirect_stdout(out), redirect_stderr(err):
        try:
            SCRIPTS[script](words)
        except SystemExit as end:
            status = end.code
    printed, said = (stream.buffer.getvalue().decode() for stream in (out, err))
    print(f"$ {line} -> {status}", printed, "-- standard error", said, sep="\n")
    timed = (file for file in Path().rglob("*.*") if file.suffix in {".sqlite", ".html"})
    _timed_hashes.update(hashlib.sha256(file.read_bytes()).hexdigest() for file in timed)
    return printed


def transcript(case):
    """All that a case printed, and then every text file that it left."""
    with TemporaryDirectory() as folder, chdir(folder), redirect_stdout(io.StringIO()) as printed:
        case()
        for file in sorted(path for path in Path().rglob("*") if path.is_file()):
            if "__pycache__" in file.parts:
                continue
            content = file.read_bytes()
            print(f"== {file}", content.decode(errors="replace") * (file.suffix in _WRITTEN))
        text = printed.getvalue().replace(folder, "FOLDER")
    text = _FIGURE.sub(lambda figure: hashlib.sha256(figure[0].encode()).hexdigest()[:16], text)
    return re.sub(r"[0-9a-f]{64}", lambda sha: "SHA" if sha[0] in _timed_hashes else sha[0], text)


def _draw_only_svg():
    """The SVG in a report stands for the same figure's PNG and PDF, which are slow to draw."""
    from matplotlib.figure import Figure

    save = Figure.savefig
    Figure.savefig = lambda *args, **how: save(*args, **how) if how["format"] == "svg" else None


if __name__ == "__main__":
    root, outputs, *names = sys.argv[1:]
    Path(outputs).mkdir(exist_ok=True)
    _draw_only_svg()
    time.time = lambda: 1.8e9  # The test of drift reads the clock.
    every = cases(Path(root))
    for name in names:
        Path(outputs, name).write_text(transcript(every[name]), encoding="utf-8")
