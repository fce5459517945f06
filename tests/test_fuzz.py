import subprocess
import sys
from pathlib import Path


def test_bad_input_gets_clean_refusals():
    """In a process of its own, which caps its memory and ends itself on a hang."""
    result = subprocess.run(
        [sys.executable, Path(__file__).with_name("fuzz.py"), "0.1"], capture_output=True, text=True
    )
    assert result.returncode == 0, result.stdout + result.stderr
    assert int(result.stdout.split()[0]) > 1000
