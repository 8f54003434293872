"""`facecue health`"""

import argparse

from facecue_cli.link_options import add_address_options, quieten_grpc
from facecue_common.connection import DEFAULT_ADDRESS


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_address_options(parser)


def run(args: argparse.Namespace) -> int:
    quieten_grpc()
    from facecue.link.health import check_health

    check_health(args.server or DEFAULT_ADDRESS, args.server_ca)
    print("serving")
    return 0
