"""Draw the manual's figures from fresh runs. The one argument is montegrad's build folder."""

import csv
import json
import re
import subprocess
import sys
import tempfile
from pathlib import Path

import matplotlib.pyplot as plt
from matplotlib.figure import Figure
from PIL import Image

ROOT = Path(__file__).resolve().parent.parent
FIGURES = ROOT / "docs/figures"
ESTIMATORS = {
    "score": "Score",
    "score_mean_baseline": "Score, with a baseline",
    "pathwise": "Pathwise",
}
CURVES = {"vae": "ELBO", "cartpole": "Episode length"}


def save(figure: Figure, name: str) -> None:
    figure.savefig(FIGURES / name, metadata={"Date": None})


def draw_variances(build: Path) -> None:
    printed = subprocess.check_output([build / "bench/montegrad_variances"], text=True)
    measured = list(csv.DictReader(printed.splitlines()))
    with (ROOT / "tests/truth/variances.csv").open() as table:
        exact = [row for row in csv.DictReader(table) if row["mu"] == row["sigma"] == "1.0"]

    figure, panels = plt.subplots(1, 2, figsize=(8, 3), sharey=True)
    for panel, param in zip(panels, ("mu", "sigma"), strict=True):
        for colour, (estimator, label) in enumerate(ESTIMATORS.items()):
            for rows, style, legend in ((exact, "-", label), (measured, "o", None)):
                own = [row for row in rows if row["estimator"] == estimator]
                ks, variances = ([float(row[key]) for row in own] for key in ("k", f"var_{param}"))
                panel.semilogy(ks, variances, f"C{colour}{style}", label=legend)
        panel.set(xlabel="k", title=f"Gradient in {param}")
    panels[0].set(ylabel="Variance of one sample")
    panels[0].legend(frameon=False)
    save(figure, "variance.svg")


def draw_errors(build: Path) -> None:
    printed = subprocess.check_output([build / "bench/montegrad_errors"], text=True)
    rows = list(csv.DictReader(printed.splitlines()))
    figure, panels = plt.subplots(1, 2, figsize=(8, 3.2), sharey=True)
    for panel, greek in zip(panels, ("delta", "vega"), strict=True):
        for method in dict.fromkeys(row["method"] for row in rows):
            own = [row for row in rows if row["method"] == method]
            seconds, errors = ([float(row[key]) for row in own] for key in ("seconds", greek))
            panel.loglog(seconds, errors, "o-", label=method, markersize=3)
        panel.set(xlabel="Seconds on one core, for both", title=greek.capitalize())
    panels[0].set(ylabel="Relative error, root mean square")
    panels[0].legend(frameon=False)
    save(figure, "jumps.svg")


def draw_training(build: Path) -> None:
    figure, panels = plt.subplots(1, len(CURVES), figsize=(7, 2.8))
    with tempfile.TemporaryDirectory() as folder:
        for panel, (name, objective) in zip(panels, CURVES.items(), strict=True):
            printed = subprocess.check_output([build / "examples" / name], cwd=folder, text=True)
            points = re.findall(r"step +(\d+) +objective +(\S+)", printed)
            panel.plot([int(step) for step, _ in points], [float(value) for _, value in points])
            panel.set(xlabel="Step", ylabel=objective, title=name)
        with Image.open(Path(folder) / "vae_samples.pgm") as image:
            enlarged = image.resize((4 * image.width, 4 * image.height), Image.Resampling.NEAREST)
    enlarged.save(FIGURES / "vae_samples.png", optimize=True)
    save(figure, "learning.svg")


def draw_posteriors(build: Path) -> None:
    figure, (weights, schools) = plt.subplots(1, 2, figsize=(9, 3.2), width_ratios=(3, 2))
    printed = subprocess.check_output([build / "examples/logistic_regression"], text=True)
    rows = [
        re.findall(r"-?[\d.]*\d", line)
        for line in printed.splitlines()
        if line.startswith("weight")
    ]
    numbers, *columns = ([float(cell) for cell in column] for column in zip(*rows, strict=True))
    for k, label in enumerate(("Full rank", "Mean field")):
        places = [number + 0.3 * k for number in numbers]
        weights.errorbar(
            places, columns[2 * k], columns[2 * k + 1], fmt="o", markersize=2, label=label
        )
    weights.set(xlabel="Feature", ylabel="Weight: mean and deviation", title="logistic_regression")
    weights.set_ylim(top=2.3)
    weights.legend(frameon=False, ncols=2)

    with tempfile.TemporaryDirectory() as folder:
        subprocess.check_output([build / "examples/eight_schools"], cwd=folder)
        lines = (Path(folder) / "eight_schools.csv").read_text().splitlines()
    draws = list(csv.DictReader(line for line in lines if not line.startswith("#")))
    for name in ("mu", "tau", "new_school"):
        values = [float(draw[name]) for draw in draws]
        schools.hist(values, bins=40, range=(-10, 20), density=True, histtype="step", label=name)
    schools.set(xlabel="Effect", ylabel="Posterior density", title="eight_schools")
    schools.legend(frameon=False)
    save(figure, "posteriors.svg")


def draw_speed(results: dict[str, dict]) -> None:
    ratios = {name: result["ratio"] for name, result in results.items() if result.get("ratio")}
    figure, panel = plt.subplots(figsize=(7, 3.4))
    panel.bar_label(panel.barh(list(ratios), list(ratios.values())), fmt="%.1fx", padding=3)
    panel.axvline(1, color="black", linewidth=1)
    panel.invert_yaxis()
    panel.set(xlabel="Speed on the CPU, over the fastest variant of JAX or PyTorch")
    save(figure, "speed.svg")


def main() -> None:
    build = Path(sys.argv[1]).resolve()
    # Text stays text and ids are fixed, so that the files are small and change only with the data.
    plt.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "montegrad", "font.size": 9})
    plt.rcParams.update({"axes.spines.top": False, "axes.spines.right": False})
    plt.rcParams["figure.constrained_layout.use"] = True
    FIGURES.mkdir(exist_ok=True)
    draw_variances(build)
    draw_errors(build)
    draw_training(build)
    draw_posteriors(build)
    if (comparison := build / "peers.json").exists():
        draw_speed(json.loads(comparison.read_text()))
    else:
        print("speed.svg was left as it is. Run scripts/compare-peers first to redraw it.")


if __name__ == "__main__":
    main()
