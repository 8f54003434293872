"""Faces from frontal to profile, with their pose (Yan, Li, Zhu and Zhang, MSR-TR-2001-09)."""

from facecue.profiles.multiview.profile import MultiviewProfile

__all__ = ["MultiviewProfile"]
