"""Builds a wheel, installs it outside the checkout, and runs each suite against it with the real program."""

import os
import shutil
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

PACKAGE = Path(__file__).resolve().parents[1]
CHECKOUT = PACKAGE.parents[1]
TOOLS = Path(os.environ.get("COUNTERSIGN_CI_TOOLS", "/opt/countersign-ci"))
SUITES = {
    "test_client": Path(sys.executable),
    "test_openai_agents": TOOLS / "openai-agents/bin/python",
    "test_langgraph": TOOLS / "langgraph/bin/python",
}


def install(folder):
    source = shutil.copytree(PACKAGE, folder / "source", ignore=shutil.ignore_patterns("build", ".*"))
    pip = [sys.executable, "-m", "pip", "--quiet", "--disable-pip-version-check"]
    subprocess.run([*pip, "wheel", "--no-index", "--no-build-isolation", "-w", folder, source], check=True)
    wheel = next(folder.glob("*.whl"))
    subprocess.run(
        [*pip, "install", "--no-index", "--root-user-action=ignore", "-t", folder / "lib", wheel], check=True
    )

    program = folder / "bin/countersign"
    program.parent.mkdir()
    if built := os.environ.get("COUNTERSIGN_BIN"):
        program.symlink_to(Path(built).resolve(strict=True))
    else:
        subprocess.run(["go", "build", "-o", program, "./cmd/countersign"], cwd=CHECKOUT, check=True)


def run(suite, folder):
    """Reports whether a suite passed, or could be skipped."""
    python = SUITES[suite]
    if not python.exists():
        required = os.environ.get("COUNTERSIGN_TEST_ALL") == "1"
        print(f"{suite}: {'FAILED' if required else 'skipped'}, as there is no {python}")
        return not required
    env = {name: value for name, value in os.environ.items() if not name.startswith(("COUNTERSIGN_", "LANG", "OPENAI"))}
    env["PATH"] = f"{folder / 'bin'}{os.pathsep}{env['PATH']}"
    env["PYTHONPATH"] = os.pathsep.join(map(str, [folder / "lib", PACKAGE / "examples", PACKAGE / "tests"]))
    done = subprocess.run(
        [python, "-m", "unittest", suite], cwd=folder, env=env, capture_output=True, text=True, timeout=600, check=False
    )
    print(f"{suite}: {done.stdout}{done.stderr}")
    return done.returncode == 0


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary, ThreadPoolExecutor() as pool:
        install(Path(temporary))
        passed = list(pool.map(lambda suite: run(suite, Path(temporary)), sys.argv[1:] or SUITES))
    sys.exit(not all(passed))
