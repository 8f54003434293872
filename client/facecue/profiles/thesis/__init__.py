"""The system of Jones (2004): equalised 19 x 19 windows, PCA, FLD, SVM and an overlap count."""

from facecue.profiles.thesis.profile import ThesisProfile

__all__ = ["ThesisProfile"]
