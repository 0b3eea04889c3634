"""Putting command lines together from words that may never have come together.

A model that ranks whole lines, as Mixer does, gains this by deriving from `ComposingModel`. The
composer reads that model's *likeliest* lines, and otherwise keeps its own counts and network.

    model      hands a model's events to a composer, and asks it for completions
    composer   one user's composer: its tables, and a queue of the events that it has yet to learn
    search     the compiled program, which learns lines and joins words into a suggestion
    words      finds the next word, among the pieces on offer
    choice     gives the chances of the next piece, from counts and a small network
    text       splits lines into *pieces*, each a separator and a name
    known      the learned lines, and which of them may be offered whole
    safety     tells destructive lines, unfinished ones and random-looking words
    signs      tells command lines from other actions, and how a line ended
    saving     what was learned as named arrays, and the starting weights in `start.npy`
"""
