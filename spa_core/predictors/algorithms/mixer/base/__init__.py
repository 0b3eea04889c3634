"""Bases: what many users have in common, for a new user to start from.

    user      one user's mixer on a base
    fitting   fits starting weights, by letting simulated users learn
    counting  counts what users share
    making    fits weights to those counts

The base itself is in `online.start`, since every mixer starts from one, if only an empty one.
"""
