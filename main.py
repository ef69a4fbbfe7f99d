"""Run `python main.py` to list the questions, or `python main.py --help` for the commands."""

import sys

from descentlab.cli import main

if __name__ == "__main__":
    sys.exit(main(program="python main.py"))
