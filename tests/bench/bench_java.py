"""javac's frames beside JFR's: how many stacks are whole and named, whether the two agree, and the cost."""

import json
import math
import os
import shutil
from collections import Counter
from pathlib import Path

from harness import PROFCTL, folded, run
from measure import cost, medians, print_head, print_row, scratch_folder, verdict
from profiles import TRUNCATED

JAVAC = Path(shutil.which(os.environ.get("PROFD_JAVA", "java"))).resolve().with_name("javac")
CLASSES, METHODS = 250, 20
RUNS = 3
UNREAD = "[unread Java frames]"
METHOD = """
    Map<String, List<Integer>> group{0}(List<String> words, int least) {{
        Map<String, List<Integer>> groups = new TreeMap<>();
        for (String word : words.stream().filter(w -> w.length() > least + {0}).collect(Collectors.toList()))
            groups.computeIfAbsent(word + least, key -> new ArrayList<>()).add(word.hashCode());
        return groups;
    }}"""


def write_sources(folder, classes=CLASSES):
    body = "".join(METHOD.format(number) for number in range(METHODS))
    for number in range(classes):
        text = f"import java.util.*;\nimport java.util.stream.*;\nclass Unit{number} {{{body}\n}}\n"
        (folder / f"Unit{number}.java").write_text(text)


def javac(folder, *flags):
    return [JAVAC, *(f"-J{flag}" for flag in flags), "-d", folder, *sorted(folder.glob("*.java"))]


def under_profd(folder, rate):
    return [PROFCTL, "run", "--socket", folder / "none", "-F", rate, "-o", folder / "run.profd", "--"]


def measure_stacks(folder):
    run(*under_profd(folder, 999), *javac(folder), timeout=600)
    stacks = [
        (frames, n)
        for frames, n in folded(folder / "run.profd", "--comm", "javac")
        if "_[k]" not in frames[1]
    ]
    total = sum(n for _, n in stacks)
    good = sum(n for frames, n in stacks if not {TRUNCATED, UNREAD, "[java]"} & set(frames)) / total
    print_head("javac with no flags", "Samples", "Whole and named (target 99%)")
    print_row(f"{total:,}", f"{good:.2%}, {verdict(good >= 0.99)}")


def compare_methods(folder):
    """Both watch one run. JFR samples only threads in Java code, and hides generated methods."""
    recording = f"-XX:StartFlightRecording=settings=profile,filename={folder}/run.jfr"
    run(*under_profd(folder, 999), *javac(folder, recording), timeout=600)
    printed = run(
        JAVAC.with_name("jfr"), "print", "--json", "--events", "jdk.ExecutionSample", folder / "run.jfr"
    )
    ours, theirs = Counter(), Counter()
    for event in json.loads(printed.stdout)["recording"]["events"]:
        method = event["values"]["stackTrace"]["frames"][0]["method"]
        theirs[f"{method['type']['name'].replace('/', '.')}.{method['name']}"] += not method["hidden"]
    for frames, samples in folded(folder / "run.profd", "--comm", "javac"):
        name = frames[-1].removesuffix("_[i]").split("(")[0]
        if name.startswith(("java.", "jdk.", "sun.", "com.sun.")) and "$$Lambda" not in name:
            ours[name] += samples
    counts = ours.total(), theirs.total()
    title = f"Own share of the top ten methods, in {counts[0]:,} samples of ours and {counts[1]:,} of JFR's"
    print_head(title, "Method", "profd", "JFR", "Apart, in standard errors (target under 3)")
    for name in dict(ours.most_common(10) + theirs.most_common(10)):
        pooled = (ours[name] + theirs[name]) / sum(counts)
        shares = ours[name] / counts[0], theirs[name] / counts[1]
        apart = abs(shares[0] - shares[1]) / math.sqrt(pooled * (1 - pooled) * sum(1 / n for n in counts))
        print_row(name, *(f"{share:.1%}" for share in shares), f"{apart:.1f}, {verdict(apart < 3)}")


def measure_cost(folder):
    runs = [(cost(*javac(folder))[0], cost(*under_profd(folder, 49), *javac(folder))[0]) for _ in range(RUNS)]
    alone, profiled = medians(runs)
    print_head(
        f"CPU time, with profd's own and its start; medians of {RUNS}", "javac", "Under profctl run, 49 Hz"
    )
    print_row(f"{alone:.2f} s", f"{profiled:.2f} s")


def main():
    with scratch_folder() as folder:
        write_sources(folder)
        measure_stacks(folder)
        compare_methods(folder)
        measure_cost(folder)


if __name__ == "__main__":
    main()
