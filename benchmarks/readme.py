"""The README's figures, from the tables that the other benchmarks have written."""

from pages import publish, published, table

NAMES = {
    "`fast`": "**facecue `fast`**",
    "`accurate`": "**facecue `accurate`**",
    "YuNet-n": "YuNet-n, OpenCV's neural detector",
    "YuNet-n, halved": "YuNet-n on halved pictures",
    "CenterFace": "CenterFace, deface's detector",
}
ACCURACY = {
    "AP on WIDER easy": "WIDER, AP easy",
    "and medium": "WIDER, AP medium",
    "recall on FDDB": "FDDB, recall at 115",
    "landmark error": "landmark error",
    "false alarms": "default threshold: false alarms",
}
SPEED = ("times as fast as the peer", "times the decoding")

if __name__ == "__main__":
    peers = published("performance.md", "peers")
    rows = [[name, *(peers[row][key] for row in ACCURACY.values())] for key, name in NAMES.items()]
    publish("../README.md", "accuracy", table(["", *ACCURACY], rows))
    jobs = published("performance.md", "whole-job")
    rows = [[name, *(job[column] for column in SPEED)] for name, job in jobs.items()]
    header = [
        "`facecue detect`",
        "times as fast as YuNet-n halved",
        "times the CPU of decoding alone",
    ]
    publish("../README.md", "speed", table(header, rows))
