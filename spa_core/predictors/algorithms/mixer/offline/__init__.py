"""The second network, which `fit` trains on a whole log and blends with the online mixer.

features    describes a session to the network
network     scores the actions that may follow
training    makes the network, and chooses the blend
algorithm   what a model runs once it has such a network
precedents  the moments of the training sessions, from which it takes suffixes
placing     makes those, and `nearest` looks them up
"""
