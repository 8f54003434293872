"""Choose the subcommand, and turn errors into messages and exit statuses."""

import argparse
import sys
from collections.abc import Sequence
from importlib import import_module

from facecue_common.errors import FacecueError

#: Each is a module with `add_arguments` and `run`, imported only when it is the one asked for.
COMMANDS = {
    "detect": "find faces in pictures, folders, videos and cameras",
    "serve": "run an attention server",
    "train": "train a model",
    "evaluate": "measure a model on labelled pictures",
    "saliency": "draw the saliency map and the path of attention",
}


def main(arguments: Sequence[str] | None = None) -> int:
    arguments = sys.argv[1:] if arguments is None else arguments
    parser = argparse.ArgumentParser(prog="facecue", description="Face detection on plain CPUs.")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    try:
        for name, summary in COMMANDS.items():
            command = commands.add_parser(name, help=summary, description=summary)
            if name in arguments[:1]:
                module = import_module(f"facecue_cli.{name}")
                module.add_arguments(command)
                command.set_defaults(run=module.run)
        parsed = parser.parse_args(arguments)
        status: int = parsed.run(parsed)
    except FacecueError as error:
        print(f"facecue: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 130
    return status
