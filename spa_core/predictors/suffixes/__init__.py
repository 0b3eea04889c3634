"""Predicting a *suffix*: the actions that remain of a session.

    similarity   how alike two paths of actions are, and where they differ
    sampling     drawing many paths from any predictor's rankings
    central      choosing the path that is most like the others

Always taking the likeliest action would go round a loop for ever, so a suffix is the most central
of many paths.
"""
