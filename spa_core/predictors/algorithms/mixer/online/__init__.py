"""The mixer that learns from each event as it comes. Each file uses only those above it.

contexts     the kinds of context, and the counts of what followed each
history      turns events into the facts of which contexts are made
voting       lets the contexts choose a shortlist of actions
network      scores the shortlist
start        the weights in `start.npy`, or a base, from which a new mixer begins
parts        the parameters, and the structure that holds all that is learned
explaining   puts the latest vote into words
saving       turns the parts into named arrays, and back
algorithm    the kernels that take the parts through one event
forgetting   keeps the number of actions bounded, and removes every trace of one on request
model        the `Model` around the kernels
"""
