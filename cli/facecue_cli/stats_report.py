"""What `--stats` prints."""

from facecue.stats import Stats


def describe(stats: Stats) -> str:
    frames, windows = max(stats.frames, 1), max(stats.windows, 1)
    passed_on = stats.second_stage_windows
    first_stage_seconds = stats.classifier_seconds - stats.second_stage_seconds
    times = {
        "attention": stats.attention_seconds,
        "features and first stage": first_stage_seconds,
        "second stage": stats.second_stage_seconds,
    }
    rows = {
        "frames": f"{stats.frames:,}",
        "targets": f"{stats.targets:,} ({stats.targets / frames:,.1f} a frame)",
        "windows": f"{stats.windows:,} ({stats.windows / frames:,.1f} a frame)",
        "settled by the first stage": f"{(stats.windows - passed_on) / windows:.2%}",
        "settled by the second stage": f"{passed_on / windows:.2%}",
        **{name: f"{seconds / frames * 1e3:.3f} ms a frame" for name, seconds in times.items()},
    }
    return "\n".join(f"{name:<29}{value}" for name, value in rows.items())
