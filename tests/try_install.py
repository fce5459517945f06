"""Install qdfast into a new environment outside the checkout, and run both systems from there.

python tests/try_install.py dist/qdfast-*.whl      (or a source distribution, or a git+file:// address)
"""

import json
import subprocess
import sys
import tempfile
import venv
from pathlib import Path

COMMANDS = {
    "autove": ["--epochs", "12", "--generations", "20", "--capacity", "64"],
    "meta": ["--evaluations", "300000"],
}
TYPED = "import os, qdfast; assert {'py.typed', '_core.pyi'} <= set(os.listdir(*qdfast.__path__))"


def main(source: str) -> None:
    source = source if "://" in source else str(Path(source).resolve())
    with tempfile.TemporaryDirectory() as folder:
        venv.create(Path(folder, "env"), with_pip=True)
        scripts = Path(folder, "env", "Scripts" if sys.platform == "win32" else "bin")

        def run(program: str, *arguments: str) -> None:
            subprocess.run([scripts / program, *arguments], cwd=folder, check=True)

        run("python", "-m", "pip", "install", "--quiet", "--no-compile", source)
        run("python", "-c", TYPED)
        for command, options in COMMANDS.items():
            run("qdfast", command, "--out", command, *options)
            run("qdfast", "report", command)
            assert json.loads(Path(folder, command, "summary.json").read_text())["elites"] > 0
    print(f"{Path(source).name} installs, and both systems run")


if __name__ == "__main__":
    main(*sys.argv[1:])
