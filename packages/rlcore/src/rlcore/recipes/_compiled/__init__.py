"""SAC's and PPO's updates, compiled whole. Importing these modules imports numba, so only a long run does."""
