"""Learned attention for video."""

from facecue_server.attention.learned import LearnedAttention


class GatedAttention(LearnedAttention):
    """Looks at every frame in full."""
