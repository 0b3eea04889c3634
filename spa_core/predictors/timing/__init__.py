"""Telling when a session's next event will come, and its last.

estimates   the answers, and their form as arrays
pauses      what a model learns of time from each event as it comes
usual       what a model learns of time from a whole log
model       the part of a model that holds those two
"""
