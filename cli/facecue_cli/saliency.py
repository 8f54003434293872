"""`facecue saliency`"""

import argparse
import sys
from pathlib import Path

from facecue.pipeline import Pipeline, choose_model
from facecue.run.saliency import attend, draw, frames_up_to
from facecue.sinks.formats import printable
from facecue.sinks.pictures import encode_picture
from facecue_cli.detector_options import add_named_numbers
from facecue_common.atomic import atomically
from facecue_common.errors import SettingError
from facecue_server.attention.methods import METHODS


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("source", type=Path, metavar="PICTURE", help="a picture or, for motion, a video")
    add("--attention", choices=METHODS, default="itti", help="default: %(default)s")
    add("--out", type=Path, metavar="FILE", help="a PNG or JPEG (default: NAME-ATTENTION.png)")
    add("--overwrite", action="store_true", help="replace that file if it exists")
    add("--frame", type=int, metavar="N", help="which frame of a video, from 0 (default: 30)")
    add("--model", type=Path, metavar="DIR", help="a model with learned attention of its own")
    add("--min-face", type=float, metavar="PX", help="smallest face that learned attention seeks")
    add_named_numbers(parser, "a setting of the attention method, such as targets=10")


def run(args: argparse.Namespace) -> int:
    out = args.out or Path(f"{args.source.stem}-{args.attention}.png")
    if out.suffix.lower() not in (".png", ".jpg", ".jpeg"):
        raise SettingError(f"{out} must end in .png or .jpg")
    if out.exists() and out.samefile(args.source):
        raise SettingError(f"{out} is the input, and would be overwritten: name another file")
    if out.exists() and not args.overwrite:
        raise SettingError(f"{out} exists: name another file with --out, or add --overwrite")
    model = choose_model(None, args.model)
    pipeline = Pipeline(model, args.attention, min_face=args.min_face, options=dict(args.option))
    attended = attend(pipeline, frames_up_to(args.source, args.frame))
    with atomically(out) as draft:
        draft.write_bytes(encode_picture(str(out), draw(attended)))
    print(printable(f"drew {len(attended.targets):,} targets in {out}"), file=sys.stderr)
    return 0
