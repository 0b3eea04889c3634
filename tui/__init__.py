"""The command line and the screens: they show and steer, and `spa_core` computes."""
