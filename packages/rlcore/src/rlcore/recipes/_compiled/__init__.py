"""SAC's whole update as one compiled call. Importing these modules imports numba, so only a long run does."""
