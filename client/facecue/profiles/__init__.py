"""Profiles: each is a choice of search, features and classifiers, with their fitted numbers."""
