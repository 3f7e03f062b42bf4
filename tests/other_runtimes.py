"""Runs each runtime's tests on its versions from conda-forge. Arguments select runtimes, such as `node`."""

import os
import subprocess
import sys

import conda

# The program, which names its test file too; the variable that the tests read; the package and its versions.
RUNTIMES = [
    ("python", "PROFD_PYTHONS", "python", "3.9 3.10 3.12 3.13 3.14"),
    ("java", "PROFD_JAVA", "openjdk", "8 11 21 25"),
    ("node", "PROFD_NODE", "nodejs", "18 22 24 26"),
    ("ruby", "PROFD_RUBIES", "ruby", "3.2 3.3 3.4"),
    ("php", "PROFD_PHPS", "php", "8.5"),
]


def main():
    failed = []
    for program, variable, package, versions in RUNTIMES:
        for version in versions.split() if program in sys.argv or not sys.argv[1:] else ():
            print(f"{package} {version}", flush=True)
            path = conda.install(f"{package}={version}") / "bin" / program
            command = [
                "tests/isolate",
                sys.executable,
                "-m",
                "pytest",
                "-q",
                f"tests/system/test_{program}.py",
            ]
            if subprocess.run(command, env={**os.environ, variable: str(path)}).returncode:
                failed.append(f"{package} {version}")
    sys.exit(f"failed: {', '.join(failed)}" if failed else 0)


if __name__ == "__main__":
    main()
